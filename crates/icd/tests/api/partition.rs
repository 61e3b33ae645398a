//! Sub-devices, and the contexts of several devices that they allow on any machine.

use crate::kit::*;

fn divide(device: cl_device_id, list: &[isize]) -> Result<Vec<cl_device_id>, cl_int> {
    let (mut parts, mut count) = (vec![null_mut(); 1024], 0);
    match cl!(clCreateSubDevices(device, list.as_ptr(), 1024, parts.as_mut_ptr(), &mut count)) {
        CL_SUCCESS => Ok(parts[..count as usize].to_vec()),
        code => Err(code),
    }
}

fn units(device: cl_device_id) -> isize {
    info!(u32, clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS)) as isize
}

fn divisible() -> Option<cl_device_id> {
    let device = Setup::new().device;
    let divisible = info!(u32, clGetDeviceInfo(device, CL_DEVICE_PARTITION_MAX_SUB_DEVICES)) > 1;
    if !divisible {
        assert_eq!(divide(device, &[CL_DEVICE_PARTITION_EQUALLY, 1, 0]), Err(CL_INVALID_VALUE));
        skip("the device cannot be partitioned");
    }
    divisible.then_some(device)
}

#[test]
fn parts_describe_themselves_and_are_counted() {
    let Some(whole) = divisible() else { return };
    let list = [CL_DEVICE_PARTITION_BY_COUNTS, 1, units(whole) - 1, 0, 0];
    let parts = divide(whole, &list).unwrap();
    assert_eq!(Vec::from_iter(parts.iter().map(|&part| units(part))), list[1..3]);
    assert_eq!(infos!(isize, clGetDeviceInfo(parts[0], CL_DEVICE_PARTITION_TYPE)), list);
    assert_eq!(info!(usize, clGetDeviceInfo(parts[0], CL_DEVICE_PARENT_DEVICE)), whole as usize);
    ok!(clRetainDevice(parts[0]));
    assert_eq!(info!(u32, clGetDeviceInfo(parts[0], CL_DEVICE_REFERENCE_COUNT)), 2);
    assert_eq!([(); 3].map(|()| cl!(clReleaseDevice(parts[0]))), [0, 0, CL_INVALID_DEVICE]);

    let too_many = units(whole) + 1;
    for (list, code) in [
        ([CL_DEVICE_PARTITION_BY_COUNTS, too_many, 0, 0], CL_INVALID_DEVICE_PARTITION_COUNT),
        ([CL_DEVICE_PARTITION_EQUALLY, too_many, 0, 0], CL_INVALID_DEVICE_PARTITION_COUNT),
        ([CL_DEVICE_PARTITION_EQUALLY, too_many - 1, 0, 0], CL_DEVICE_PARTITION_FAILED),
        ([CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, 1, 0, 0], CL_INVALID_VALUE),
    ] {
        assert_eq!(divide(whole, &list), Err(code));
    }
}

#[test]
fn each_part_runs_its_own_build_on_a_shared_buffer() {
    let Some(whole) = divisible() else { return };
    let parts = divide(whole, &[CL_DEVICE_PARTITION_EQUALLY, 1, 0]).unwrap();
    let listed = [parts[0], parts[1], parts[0], whole];
    let context = make!(clCreateContext(null(), 4, listed.as_ptr(), None, null_mut())).unwrap();
    assert_eq!(info!(u32, clGetContextInfo(context, CL_CONTEXT_NUM_DEVICES)), 3);
    let queues =
        [parts[0], parts[1], whole].map(|it| make!(clCreateCommandQueue(context, it, 0)).unwrap());
    let s = Setup { context, queue: queues[0], ..Setup::new() };

    // A build for a device is for its parts too.
    let program = s.source(
        "kernel void k(global int *a) { a[get_global_id(0)] = a[get_global_id(0)] * 10 + N; }",
    );
    ok!(clBuildProgram(program, 1, &whole, c"-DN=1".as_ptr(), None, null_mut()));
    ok!(clBuildProgram(program, 1, &parts[1], c"-DN=2".as_ptr(), None, null_mut()));
    assert_eq!(text!(clGetProgramBuildInfo(program, parts[0], CL_PROGRAM_BUILD_OPTIONS)), "-DN=1");
    assert_eq!(infos!(usize, clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES)).len(), 3);
    let (kernel, buffer) =
        (make!(clCreateKernel(program, c"k".as_ptr())).unwrap(), s.buffer(&[0; 4096]));
    let vague = cl!(clGetKernelWorkGroupInfo(
        kernel,
        null_mut(),
        CL_KERNEL_WORK_GROUP_SIZE,
        0,
        null_mut(),
        null_mut()
    ));
    assert_eq!(vague, CL_INVALID_DEVICE);
    arg(kernel, 0, buffer);
    let last =
        queues.iter().fold(vec![], |after, &queue| vec![launch(queue, kernel, &[4096], &after)]);
    ok!(clWaitForEvents(1, last.as_ptr()));
    assert_eq!(s.read::<i32>(buffer), [121; 4096]);
}
