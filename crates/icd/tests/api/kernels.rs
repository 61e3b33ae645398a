//! Kernel arguments, ranges and queries.

use crate::kit::*;

const MIXED: &str = "
    typedef struct { char tag; long big; } Pair;
    kernel void k(global long *restrict out, constant int *maybe, local int *shared, char small,
                  float4 vector, Pair pair) {
        shared[0] = small;
        out[0] = shared[0] + (maybe ? *maybe : 1000) + (int)vector.w + pair.tag + pair.big;
    }";

#[test]
fn every_kind_of_argument_arrives_and_a_clone_keeps_them() {
    let s = Setup::new();
    let (k, out) = (s.kernel(MIXED), s.buffer(&[0_i64]));
    arg(k, 0, out);
    ok!(clSetKernelArg(k, 1, 8, null()));
    ok!(clSetKernelArg(k, 2, 64, null()));
    arg(k, 3, -3_i8);
    arg(k, 4, [0.0_f32, 0.0, 0.0, 20.0]);
    assert_eq!(cl!(clEnqueueTask(s.queue, k, 0, null(), null_mut())), CL_INVALID_KERNEL_ARGS);
    s.said("argument 5 of k (Pair pair) has not been set");
    arg(k, 5, [7_i64, 1 << 40]);
    let clone = make!(clCloneKernel(k)).unwrap();
    arg(k, 1, s.buffer(&[500_i32]));
    for (kernel, want) in [(k, 524), (clone, 1024)] {
        ok!(clEnqueueTask(s.queue, kernel, 0, null(), null_mut()));
        assert_eq!(s.read::<i64>(out), [want + (1 << 40)]);
    }
    assert_eq!(info!(u64, clGetKernelWorkGroupInfo(k, s.device, CL_KERNEL_LOCAL_MEM_SIZE)), 64);

    ok!(clSetKernelArg(k, 2, usize::MAX, null()));
    assert_eq!(cl!(clEnqueueTask(s.queue, k, 0, null(), null_mut())), CL_OUT_OF_RESOURCES);
    ok!(clReleaseMemObject(out));
    assert_eq!(cl!(clEnqueueTask(s.queue, clone, 0, null(), null_mut())), CL_INVALID_KERNEL_ARGS);
    s.said("was released after it was set");
}

#[test]
fn a_local_argument_may_have_no_bytes() {
    let s = Setup::new();
    let source = "kernel void k(global int *out, local int *none, local int *one) {
                      *one = __OPENCL_C_VERSION__, *out = *one + __OPENCL_VERSION__;
                  }";
    let (k, out) = (s.kernel_with(source, c"-cl-std=CL3.1"), s.buffer(&[0]));
    arg(k, 0, out);
    ok!(clSetKernelArg(k, 1, 0, null()));
    ok!(clSetKernelArg(k, 2, 4, null()));
    launch(s.queue, k, &[1], &[]);
    assert_eq!(s.read::<i32>(out), [620]);
}

#[test]
fn bad_arguments_are_named() {
    let s = Setup::new();
    let k = s.kernel(MIXED);
    assert_eq!(try_arg(k, 6, 0), CL_INVALID_ARG_INDEX);
    assert_eq!(try_arg(k, 3, 0_i32), CL_INVALID_ARG_SIZE);
    s.said("argument 3 of k (char small) takes 1 bytes, not 4");
    assert_eq!(try_arg(k, 0, 0x1234_usize), CL_INVALID_MEM_OBJECT);
    assert_eq!(try_arg(k, 0, Setup::new().buffer(&[0])), CL_INVALID_CONTEXT);
    assert_eq!(try_arg(k, 2, 4_usize), CL_INVALID_ARG_VALUE);
    assert_eq!(cl!(clSetKernelArg(k, 4, 16, null())), CL_INVALID_ARG_VALUE);
}

#[test]
fn ranges_are_checked_and_reach_the_kernel() {
    let s = Setup::new();
    let k = s.kernel(
        "kernel void k(global uint *o) {
            o[(get_global_id(1) - 20) * 4 + get_global_id(0) - 10] = get_group_id(0) + get_local_size(1);
        }",
    );
    let out = s.buffer(&[0_u32; 8]);
    arg(k, 0, out);
    assert_eq!(enqueue(&s, k, &[0; 4], &[1; 4], &[1; 4]), CL_INVALID_WORK_DIMENSION);
    assert_eq!(enqueue(&s, k, &[0], &[10], &[4]), CL_INVALID_WORK_GROUP_SIZE);
    s.said("does not divide");
    assert_eq!(enqueue(&s, k, &[0], &[10], &[0]), CL_INVALID_WORK_GROUP_SIZE);
    assert_eq!(enqueue(&s, k, &[0; 2], &[512; 2], &[512; 2]), CL_INVALID_WORK_GROUP_SIZE);
    assert_eq!(enqueue(&s, k, &[usize::MAX], &[2], &[1]), CL_INVALID_GLOBAL_OFFSET);
    assert_eq!(enqueue(&s, k, &[0], &[0], &[1]), CL_SUCCESS);
    assert_eq!(enqueue(&s, k, &[10, 20], &[4, 2], &[2, 2]), CL_SUCCESS);
    assert_eq!(s.read::<u32>(out), [2, 2, 3, 3, 2, 2, 3, 3]);
}

#[test]
fn a_required_size_is_used_and_enforced() {
    let s = Setup::new();
    let k = s.kernel(
        "__attribute__((reqd_work_group_size(3, 1, 1)))
        kernel void k(global uint *o) { o[get_global_id(0)] = get_local_id(0); }",
    );
    let out = s.buffer(&[9_u32; 6]);
    arg(k, 0, out);
    assert_eq!(enqueue(&s, k, &[0], &[6], &[2]), CL_INVALID_WORK_GROUP_SIZE);
    launch(s.queue, k, &[6], &[]);
    assert_eq!(s.read::<u32>(out), [0, 1, 2, 0, 1, 2]);
    let size =
        infos!(usize, clGetKernelWorkGroupInfo(k, null_mut(), CL_KERNEL_COMPILE_WORK_GROUP_SIZE));
    assert_eq!(size, [3, 1, 1]);
}

#[test]
fn a_native_kernel_gets_a_copy_of_its_arguments_with_buffers_as_pointers() {
    #[repr(C)]
    struct Args(u32, *mut u32);
    extern "C" fn store(args: *mut c_void) {
        // SAFETY: these are the arguments made below, and the buffer has one word.
        unsafe { *(*args.cast::<Args>()).1 = (*args.cast::<Args>()).0 };
    }
    let s = Setup::new();
    let (buffer, gate) = (s.buffer(&[0_u32]), s.gate());
    let mut args = Args(42, buffer.cast());
    let mut place = (&raw const args.1).cast();
    ok!(clEnqueueNativeKernel(
        s.queue,
        Some(store),
        (&raw mut args).cast(),
        16,
        1,
        &buffer,
        &mut place,
        1,
        &gate,
        null_mut()
    ));
    args.0 = 0;
    ok!(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_eq!((s.read::<u32>(buffer)[0], args.0, args.1), (42, 0, buffer.cast()));
}

#[test]
fn argument_information_is_there_if_it_was_asked_for() {
    let s = Setup::new();
    let plain = s.kernel(MIXED);
    let code = cl!(clGetKernelArgInfo(plain, 0, CL_KERNEL_ARG_NAME, 0, null_mut(), null_mut()));
    assert_eq!(code, CL_KERNEL_ARG_INFO_NOT_AVAILABLE);
    let program = s.source(MIXED);
    assert_eq!(build(program, c"-cl-kernel-arg-info"), CL_SUCCESS);
    let k = make!(clCreateKernel(program, c"k".as_ptr())).unwrap();
    assert_eq!(text!(clGetKernelArgInfo(k, 0, CL_KERNEL_ARG_TYPE_NAME)), "long*");
    assert_eq!(info!(u64, clGetKernelArgInfo(k, 0, CL_KERNEL_ARG_TYPE_QUALIFIER)), 2);
    let space = info!(u32, clGetKernelArgInfo(k, 2, CL_KERNEL_ARG_ADDRESS_QUALIFIER));
    assert_eq!(space, CL_KERNEL_ARG_ADDRESS_LOCAL);
}
