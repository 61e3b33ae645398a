//! Shared virtual memory, unified shared memory and device addresses.

use crate::kit::*;

type Pointer = *mut c_void;

fn words<'a>(pointer: Pointer, count: usize) -> &'a mut [u32] {
    // SAFETY: the tests give memory of this size that no command is using.
    unsafe { std::slice::from_raw_parts_mut(pointer.cast(), count) }
}

fn svm(s: &Setup, bytes: usize) -> Pointer {
    let pointer = cl!(clSVMAlloc(s.context, CL_MEM_READ_WRITE, bytes, 0));
    assert!(!pointer.is_null());
    pointer
}

fn run(s: &Setup, kernel: cl_kernel, items: usize) {
    ok!(clWaitForEvents(1, &launch(s.queue, kernel, &[items], &[])));
}

#[test]
fn a_kernel_follows_pointers_between_allocations_and_buffers_over_them() {
    let s = Setup::new();
    let kernel = s.kernel(
        "kernel void k(global ulong *table, global uint *direct) {
            direct[get_global_id(0)] = 1;
            ((global uint *)table[0])[get_global_id(0)] += 10;
            direct[get_global_id(0)] *= 2;
        }",
    );
    let (mut table, data) = (svm(&s, 8), svm(&s, 256));
    let buffer = make!(clCreateBuffer(s.context, CL_MEM_USE_HOST_PTR, 256, data)).unwrap();
    assert_eq!(info!(u32, clGetMemObjectInfo(buffer, CL_MEM_USES_SVM_POINTER)), 1);
    ok!(clEnqueueSVMMemcpy(s.queue, 1, table, (&raw const data).cast(), 8, 0, null(), null_mut()));
    ok!(clSetKernelArgSVMPointer(kernel, 0, table));
    arg(kernel, 1, buffer);
    ok!(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, 8, (&raw const data).cast()));
    run(&s, kernel, 64);
    ok!(clEnqueueSVMMap(s.queue, 1, CL_MAP_READ, data, 256, 0, null(), null_mut()));
    assert_eq!((&*words(data, 64), s.read::<u32>(buffer)), (&[22; 64][..], vec![22; 64]));
    ok!(clEnqueueSVMUnmap(s.queue, data, 0, null(), null_mut()));
    ok!(clEnqueueSVMFree(s.queue, 1, &mut table, None, null_mut(), 0, null(), null_mut()));
    ok!(clFinish(s.queue));
}

#[test]
fn arguments_that_point_into_one_allocation_are_not_disjoint() {
    let s = Setup::new();
    let kernel = s.kernel(
        "kernel void k(global uint *low, global uint *high) {
            size_t i = get_global_id(0);
            low[i] = 1;
            high[i - 64] += 10;
            low[i] *= 2;
        }",
    );
    let mut system = [0_u32; 128];
    let shares_all = info!(u64, clGetDeviceInfo(s.device, CL_DEVICE_SVM_CAPABILITIES))
        & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM;
    for data in
        [svm(&s, 512)].into_iter().chain((shares_all != 0).then_some(system.as_mut_ptr().cast()))
    {
        ok!(clSetKernelArgSVMPointer(kernel, 0, data));
        ok!(clSetKernelArgSVMPointer(kernel, 1, data.wrapping_byte_add(256)));
        run(&s, kernel, 64);
        assert_eq!(words(data, 64), [22; 64]);
    }
}

#[test]
fn an_argument_may_point_into_a_variable() {
    crate::process::on_both_tiers(|| {
        let s = Setup::new();
        let abilities = info!(u64, clGetDeviceInfo(s.device, CL_DEVICE_SVM_CAPABILITIES));
        if abilities & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM == 0 {
            return;
        }
        let kernel = s.kernel_3(
            "global uint variable[128];
            kernel void k(global uint *alias, int reveals) {
                size_t i = get_global_id(0);
                if (reveals) {
                    *(global ulong *)alias = (ulong)variable;
                    return;
                }
                variable[i] = 1;
                alias[i] = 2;
                alias[i + 64] = variable[i];
            }",
        );
        let address = s.buffer(&[0_usize]);
        arg(kernel, 0, address);
        arg(kernel, 1, 1);
        run(&s, kernel, 1);
        let variable = s.read::<usize>(address)[0] as Pointer;
        ok!(clSetKernelArgSVMPointer(kernel, 0, variable));
        arg(kernel, 1, 0);
        run(&s, kernel, 64);
        assert_eq!(words(variable, 128), [2; 128]);
    });
}

#[test]
fn bad_svm_requests_are_refused() {
    let s = Setup::new();
    for (flags, size, align) in [
        (0, 0, 0),
        (0, 64, 24),
        (CL_MEM_SVM_ATOMICS, 64, 0),
        (CL_MEM_USE_HOST_PTR, 64, 0),
        (0, usize::MAX, 0),
    ] {
        assert!(cl!(clSVMAlloc(s.context, flags, size, align)).is_null());
    }
    let data = cl!(clSVMAlloc(s.context, 0, 64, 8192));
    assert!(!data.is_null() && (data as usize).is_multiple_of(8192));
    let at = |offset| data.wrapping_byte_add(offset);
    let copy =
        |to, size| cl!(clEnqueueSVMMemcpy(s.queue, 1, at(to), data, size, 0, null(), null_mut()));
    assert_eq!(
        [copy(8, 16), copy(48, 32), copy(32, 32)],
        [CL_MEM_COPY_OVERLAP, CL_INVALID_VALUE, 0]
    );
    assert_eq!(
        cl!(clEnqueueSVMMemFill(s.queue, at(2), data, 4, 8, 0, null(), null_mut())),
        CL_INVALID_VALUE
    );
    let larger = make!(clCreateBuffer(s.context, CL_MEM_USE_HOST_PTR, 64, at(8)));
    assert_eq!(larger, Err(CL_INVALID_BUFFER_SIZE));
    let kernel = s.kernel("kernel void k(local int *a) {}");
    assert_eq!(cl!(clSetKernelArgSVMPointer(kernel, 0, data)), CL_INVALID_ARG_VALUE);
    s.said("is not a global or constant pointer");
}

#[test]
fn unified_memory_is_described_filled_used_and_freed_after_its_commands() {
    let (s, mut code) = (Setup::new(), 1);
    let host = extension!(clHostMemAllocINTEL(
        s.context => cl_context, 0 => usize, 64 => usize, 0 => u32, &mut code => &mut i32
    ) -> Pointer);
    let device = extension!(clDeviceMemAllocINTEL(
        s.context => cl_context, s.device => cl_device_id, 0 => usize, 64 => usize, 0 => u32, &mut code => &mut i32
    ) -> Pointer);
    assert_eq!(code, CL_SUCCESS);
    let ask = |pointer: Pointer, name: u32| {
        let mut answer = 0_usize;
        let code = extension!(clGetMemAllocInfoINTEL(
            s.context => cl_context, pointer => Pointer, name => u32, 8 => usize, &mut answer => &mut usize, 0 => usize
        ) -> i32);
        assert_eq!(code, CL_SUCCESS);
        answer
    };
    let kinds = [host, device, svm(&s, 8)].map(|it| ask(it, CL_MEM_ALLOC_TYPE_INTEL) as u32);
    assert_eq!(
        kinds,
        [CL_MEM_TYPE_HOST_INTEL, CL_MEM_TYPE_DEVICE_INTEL, CL_MEM_TYPE_UNKNOWN_INTEL]
    );
    let names = [CL_MEM_ALLOC_BASE_PTR_INTEL, CL_MEM_ALLOC_SIZE_INTEL, CL_MEM_ALLOC_DEVICE_INTEL];
    let answers = names.map(|name| ask(device.wrapping_byte_add(63), name));
    assert_eq!(answers, [device as usize, 64, s.device as usize]);

    let filled = extension!(clEnqueueMemFillINTEL(
        s.queue => cl_command_queue, device => Pointer, &7 => &u32, 4 => usize, 64 => usize, 0 => u32, 0 => usize, 0 => usize
    ) -> i32);
    let kernel = s.kernel("kernel void k(global uint *a, global uint *b) { a[get_global_id(0)] = b[get_global_id(0)] + 1; }");
    let set = [(0, host), (1, device)].map(|(index, pointer)| {
        extension!(clSetKernelArgMemPointerINTEL(kernel => cl_kernel, index => u32, pointer => Pointer) -> i32)
    });
    assert_eq!((filled, set), (0, [0, 0]));
    let (done, gate) = (launch(s.queue, kernel, &[16], &[]), s.gate());
    // A blocking free does not wait for a command that has nothing to do with the memory.
    launch(s.queue, s.kernel("kernel void k() {}"), &[1], &[gate]);
    let free =
        || extension!(clMemBlockingFreeINTEL(s.context => cl_context, device => Pointer) -> i32);
    assert_eq!((free(), status(done), free()), (CL_SUCCESS, CL_COMPLETE, CL_INVALID_VALUE));
    assert_eq!(words(host, 16), [8; 16]);
    ok!(clSetUserEventStatus(gate, 0));
}

#[test]
fn a_command_may_free_unified_memory_and_wait_for_its_users() {
    let (s, mut code) = (Setup::new(), 1);
    let host = extension!(clHostMemAllocINTEL(
        s.context => cl_context, 0 => usize, 64 => usize, 0 => u32, &mut code => &mut i32
    ) -> usize);
    let (context, (sender, freed)) = (s.context as usize, std::sync::mpsc::channel());
    native(s.queue, &[], move || {
        _ = sender.send(extension!(clMemBlockingFreeINTEL(context => usize, host => usize) -> i32));
    });
    assert_eq!(expect(&freed), CL_SUCCESS);
}

#[test]
fn a_buffer_is_reached_by_its_device_address() {
    let (s, properties) = (Setup::new(), [0x5000, 1, 0]);
    let mut first = [1_u32, 2, 3, 4];
    let (flags, host) = (CL_MEM_COPY_HOST_PTR, first.as_mut_ptr().cast());
    let buffer =
        make!(clCreateBufferWithProperties(s.context, properties.as_ptr(), flags, 16, host))
            .unwrap();
    let address = info!(u64, clGetMemObjectInfo(buffer, CL_MEM_DEVICE_ADDRESS_EXT));
    let kernel =
        s.kernel("kernel void k(global uint *a, ulong b) { a[-1] = *(global uint *)b * 10; }");
    let set = extension!(clSetKernelArgDevicePointerEXT(kernel => cl_kernel, 0 => u32, address + 8 => u64) -> i32);
    assert_eq!(set, CL_SUCCESS);
    arg(kernel, 1, address + 12);
    run(&s, kernel, 1);
    assert_eq!(s.read::<u32>(buffer), [1, 40, 3, 4]);
    let plain = cl!(clGetMemObjectInfo(
        s.buffer(&first),
        CL_MEM_DEVICE_ADDRESS_EXT,
        0,
        null_mut(),
        null_mut()
    ));
    assert_eq!(plain, CL_INVALID_OPERATION);
}
