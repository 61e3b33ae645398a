//! The platform, the device, contexts and queues.

use crate::kit::*;

#[test]
fn the_loader_finds_the_platform_and_only_private_functions() {
    assert_eq!(text!(clGetPlatformInfo(platform(), CL_PLATFORM_NAME)), "Weft");
    assert!(text!(clGetPlatformInfo(platform(), CL_PLATFORM_VERSION)).starts_with("OpenCL 3.1 "));
    assert!(text!(clGetPlatformInfo(platform(), CL_PLATFORM_EXTENSIONS)).contains("cl_khr_icd"));
    assert!(!cl!(clGetExtensionFunctionAddress(c"clIcdGetPlatformIDsKHR".as_ptr())).is_null());
    assert!(cl!(clGetExtensionFunctionAddress(c"clNothing".as_ptr())).is_null());
    assert!(!symbol(c"clFinish").is_null());
    assert_ne!(symbol(c"clFinish"), table().clFinish.unwrap() as *mut c_void);
}

#[test]
fn the_device_answers_every_core_query() {
    let s = Setup::new();
    for name in (CL_DEVICE_TYPE..=0x1075).chain(0x12B9..=0x12BB) {
        infos!(u8, clGetDeviceInfo(s.device, name));
    }
    assert_eq!(info!(u64, clGetDeviceInfo(s.device, CL_DEVICE_TYPE)), CL_DEVICE_TYPE_CPU);
    assert_eq!(info!(cl_platform_id, clGetDeviceInfo(s.device, CL_DEVICE_PLATFORM)), platform());
    let mut small = [0_u8; 2];
    let short =
        cl!(clGetDeviceInfo(s.device, CL_DEVICE_TYPE, 2, small.as_mut_ptr().cast(), null_mut()));
    assert_eq!((short, small), (CL_INVALID_VALUE, [0, 0]));
    let nvidia_only = cl!(clGetDeviceInfo(s.device, 0x4000, 0, null_mut(), null_mut()));
    assert_eq!(nvidia_only, CL_INVALID_VALUE);
}

#[test]
fn devices_are_found_by_type() {
    let find = |types| {
        let mut count = 9;
        (cl!(clGetDeviceIDs(platform(), types, 0, null_mut(), &mut count)), count)
    };
    assert_eq!(find(CL_DEVICE_TYPE_DEFAULT), (CL_SUCCESS, 1));
    assert_eq!(find(CL_DEVICE_TYPE_CPU), (CL_SUCCESS, 1));
    assert_eq!(find(CL_DEVICE_TYPE_ALL), (CL_SUCCESS, 1 + find(CL_DEVICE_TYPE_GPU).1));
    assert_eq!(find(CL_DEVICE_TYPE_ACCELERATOR), (CL_DEVICE_NOT_FOUND, 0));
    assert_eq!(find(1 << 20).0, CL_INVALID_DEVICE_TYPE);
}

#[test]
fn context_properties_are_checked_and_given_back() {
    let create = |list: &[isize]| {
        make!(clCreateContextFromType(list.as_ptr(), CL_DEVICE_TYPE_CPU, None, null_mut()))
    };
    let good = [CL_CONTEXT_PLATFORM, platform() as isize, 0];
    assert_eq!(
        infos!(isize, clGetContextInfo(create(&good).unwrap(), CL_CONTEXT_PROPERTIES)),
        good
    );
    assert_eq!(create(&[CL_CONTEXT_PLATFORM, 8, 0]), Err(CL_INVALID_PLATFORM));
    assert_eq!(create(&[good[0], good[1], good[0], good[1], 0]), Err(CL_INVALID_PROPERTY));
    assert_eq!(create(&[0x2008, 1, 0]), Err(CL_INVALID_PROPERTY));
}

#[test]
fn queue_mistakes_get_a_sentence_naming_the_fix() {
    let s = Setup::new();
    let create = |list: &[u64]| {
        make!(clCreateCommandQueueWithProperties(s.context, s.device, list.as_ptr()))
    };
    assert_eq!(create(&[CL_QUEUE_SIZE.into(), 4096, 0]), Err(CL_INVALID_VALUE));
    s.said("CL_QUEUE_SIZE is only for queues on a device; drop it");
    assert_eq!(create(&[CL_QUEUE_PROFILING_ENABLE, 0, 0]), Err(CL_INVALID_VALUE));
    s.said("{CL_QUEUE_PROPERTIES, flags, 0}");
    let on_device = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    assert_eq!(
        create(&[CL_QUEUE_PROPERTIES.into(), on_device, CL_QUEUE_THROTTLE_KHR, 1, 0]),
        Err(CL_INVALID_QUEUE_PROPERTIES)
    );
    s.said("(CL_INVALID_QUEUE_PROPERTIES)");
    assert_eq!(create(&[CL_QUEUE_PRIORITY_KHR, 3, 0]), Err(CL_INVALID_VALUE));
    s.said("high, medium or low");

    let hints = [CL_QUEUE_PRIORITY_KHR, 1, CL_QUEUE_THROTTLE_KHR, 4];
    let list = [&hints[..], &[CL_QUEUE_PROPERTIES.into(), CL_QUEUE_PROFILING_ENABLE, 0]].concat();
    let queue = create(&list).unwrap();
    assert_eq!(infos!(u64, clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY)), list);
    let mut old = 0;
    ok!(clSetCommandQueueProperty(queue, CL_QUEUE_PROFILING_ENABLE, CL_FALSE, &mut old));
    let new = info!(u64, clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES));
    assert_eq!((old, new), (CL_QUEUE_PROFILING_ENABLE, 0));
}

#[test]
fn the_suggested_local_size_is_the_one_that_a_launch_gets() {
    let s = Setup::new();
    let k = s.kernel("kernel void k(global ulong *out) { out[0] = get_local_size(0), out[1] = get_local_size(1); }");
    let suggest = |global: [usize; 2]| {
        let (mut local, global) = ([0; 2], global.as_ptr());
        // SAFETY: this is the function's signature, and both arrays have two entries.
        let code = unsafe {
            let function: clGetKernelSuggestedLocalWorkSizeKHR_t =
                std::mem::transmute(table().clGetKernelSuggestedLocalWorkSize);
            function.unwrap()(s.queue, k, 2, null(), global, local.as_mut_ptr())
        };
        if code == CL_SUCCESS { Ok(local.to_vec()) } else { Err(code) }
    };
    assert_eq!(suggest([8, 8]), Err(CL_INVALID_KERNEL_ARGS));
    let out = s.buffer(&[0_u64; 2]);
    arg(k, 0, out);
    assert_eq!(suggest([8, 0]), Err(CL_INVALID_GLOBAL_WORK_SIZE));
    for global in [[600, 30], [7, 128]] {
        launch(s.queue, k, &global, &[]);
        assert_eq!(suggest(global), Ok(s.read(out)));
    }
}

#[test]
fn the_device_and_the_driver_have_uuids() {
    let s = Setup::new();
    let [device, driver] = [CL_DEVICE_UUID_KHR, CL_DRIVER_UUID_KHR]
        .map(|name| infos!(u8, clGetDeviceInfo(s.device, name)));
    assert!(device.len() == 16 && driver.len() == 16 && device != driver);
    assert_eq!(info!(u32, clGetDeviceInfo(s.device, CL_DEVICE_LUID_VALID_KHR)), CL_FALSE);
}

#[test]
fn absent_features_are_refused_as_specified() {
    let s = Setup::new();
    assert_eq!(make!(clCreateFromGLBuffer(s.context, 0, 1)), Err(CL_INVALID_OPERATION));
}
