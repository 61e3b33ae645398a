//! Being a good guest with a GPU: faults, forks, exits and the application's own CUDA.

use super::{gpu, with_gpu};
use crate::kit::*;
use crate::process::passes_in_fork;

/// Adds one on a device, and gives the status of the wait and the sum.
fn count(s: &Setup) -> (cl_int, i32) {
    let k = s.kernel("kernel void k(global int *v) { *v += 1; }");
    let (mut sum, none) = (1, null_mut());
    let to = (&raw mut sum).cast();
    let value = match make!(clCreateBuffer(s.context, CL_MEM_COPY_HOST_PTR, 4, to)) {
        Ok(value) => value,
        Err(code) => return (code, sum),
    };
    arg(k, 0, value);
    let codes = [
        cl!(clEnqueueNDRangeKernel(s.queue, k, 1, null(), &1, null(), 0, null(), none)),
        cl!(clFinish(s.queue)),
        cl!(clEnqueueReadBuffer(s.queue, value, 1, 0, 4, to, 0, null(), none)),
    ];
    (codes.into_iter().find(|&code| code != CL_SUCCESS).unwrap_or(CL_SUCCESS), sum)
}

#[test]
fn a_fault_fails_its_event_and_the_cpu_goes_on() {
    let errors = with_gpu(&[], || {
        let s = gpu();
        let k = s.kernel("kernel void k(global int *v) { v[get_global_id(0)] = 1; }");
        arg(k, 0, null_mut::<c_void>());
        let event = launch(s.queue, k, &[64], &[]);
        assert_eq!(cl!(clWaitForEvents(1, &event)), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        assert_eq!(status(event), CL_OUT_OF_RESOURCES);
        assert_ne!(count(&s).0, CL_SUCCESS);
        assert_eq!(count(&Setup::on(CL_DEVICE_TYPE_CPU)), (CL_SUCCESS, 2));
    });
    let want = "kernel 'k', or one shortly before it, faulted on the GPU";
    assert!(errors.as_ref().is_none_or(|errors| errors.contains(want)), "{errors:?}");
}

#[test]
fn a_forked_child_is_refused_the_gpu_and_keeps_the_cpu() {
    with_gpu(&[], || {
        let s = gpu();
        assert_eq!(count(&s), (CL_SUCCESS, 2));
        passes_in_fork(|| {
            assert_ne!(count(&s).0, CL_SUCCESS);
            ok!(clReleaseCommandQueue(s.queue));
            assert_eq!(count(&Setup::on(CL_DEVICE_TYPE_CPU)), (CL_SUCCESS, 2));
        });
        assert_eq!(count(&s), (CL_SUCCESS, 2));
    });
}

#[test]
fn a_process_ends_well_while_a_kernel_runs_and_is_being_tuned() {
    with_gpu(&[("WEFT_CACHE_DIR", "/dev/null")], || {
        let s = gpu();
        let k = s.kernel("kernel void k(global float *v) { v[get_global_id(0)] = tgamma(v[64]); }");
        arg(k, 0, s.buffer(&[1.0_f32; 65]));
        (0..20).for_each(|_| _ = launch(s.queue, k, &[64], &[]));
    });
}

#[test]
fn the_threads_own_cuda_context_is_left_as_it_was() {
    with_gpu(&[], || {
        assert_eq!(count(&gpu()), (CL_SUCCESS, 2));
        let mut current = 1;
        // SAFETY: the driver is loaded, and this is the function's signature.
        unsafe {
            let driver = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_NOW);
            let get: extern "C" fn(*mut usize) -> i32 =
                std::mem::transmute(libc::dlsym(driver, c"cuCtxGetCurrent".as_ptr()));
            assert_eq!(get(&mut current), 0);
        }
        assert_eq!(current, 0);
    });
}
