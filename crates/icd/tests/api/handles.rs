//! Reference counts, lifetimes, and handles that are not what they should be.

use crate::kit::*;

#[test]
fn bad_handles_are_error_codes() {
    let s = Setup::new();
    let stale = s.buffer(&[0_u8]);
    ok!(clReleaseMemObject(stale));
    let mut foreign = [std::ptr::from_ref(table()) as usize, 0, 0, 0];
    let inside = s.buffer(&[0_u8]).wrapping_byte_add(8);
    for handle in [null_mut(), stale, s.queue, foreign.as_mut_ptr().cast(), inside, 24 as _] {
        assert_eq!(cl!(clRetainMemObject(handle)), CL_INVALID_MEM_OBJECT);
        assert_eq!(cl!(clReleaseMemObject(handle)), CL_INVALID_MEM_OBJECT);
    }
    assert_eq!(
        cl!(clEnqueueCopyBuffer(s.queue, stale, stale, 0, 0, 1, 0, null(), null_mut())),
        CL_INVALID_MEM_OBJECT
    );
    s.said("clEnqueueCopyBuffer: the memory object");
    ok!(clFinish(s.queue));
}

#[test]
fn objects_of_another_context_are_refused() {
    let (s, other) = (Setup::new(), Setup::new());
    let (ours, theirs) = (s.buffer(&[1_u8]), other.buffer(&[2_u8]));
    let copy = cl!(clEnqueueCopyBuffer(s.queue, theirs, ours, 0, 0, 1, 0, null(), null_mut()));
    assert_eq!(copy, CL_INVALID_CONTEXT);
    let marker = cl!(clEnqueueMarkerWithWaitList(s.queue, 1, &other.gate(), null_mut()));
    assert_eq!(marker, CL_INVALID_CONTEXT);
}

#[test]
fn a_context_lives_while_its_queue_does_and_can_be_retained_again() {
    extern "C" fn gone(_: cl_context, to: *mut c_void) {
        Mailbox::send(to, ());
    }
    let (s, ends) = (Setup::new(), Mailbox::<()>::new());
    ok!(clSetContextDestructorCallback(s.context, Some(gone), ends.user_data()));
    ok!(clReleaseContext(s.context));
    assert_eq!(cl!(clReleaseContext(s.context)), CL_INVALID_CONTEXT);
    assert_eq!(info!(cl_context, clGetCommandQueueInfo(s.queue, CL_QUEUE_CONTEXT)), s.context);
    ok!(clRetainContext(s.context));
    assert_eq!(info!(u32, clGetContextInfo(s.context, CL_CONTEXT_REFERENCE_COUNT)), 1);
    ok!(clReleaseCommandQueue(s.queue));
    assert_eq!(ends.so_far().len(), 0);
    ok!(clReleaseContext(s.context));
    assert_eq!(ends.so_far().len(), 1);
    assert_eq!(cl!(clRetainContext(s.context)), CL_INVALID_CONTEXT);
}

#[test]
fn a_command_keeps_its_buffer_and_destructors_run_in_reverse() {
    extern "C" fn gone<const N: u8>(_: cl_mem, to: *mut c_void) {
        Mailbox::send(to, N);
    }
    let (s, ends) = (Setup::new(), Mailbox::<u8>::new());
    let (from, to, gate) = (s.buffer(&[7_u8; 9]), s.buffer(&[0_u8; 9]), s.gate());
    ok!(clSetMemObjectDestructorCallback(from, Some(gone::<1>), ends.user_data()));
    ok!(clSetMemObjectDestructorCallback(from, Some(gone::<2>), ends.user_data()));
    ok!(clEnqueueCopyBuffer(s.queue, from, to, 0, 0, 9, 1, &gate, null_mut()));
    ok!(clReleaseMemObject(from));
    assert_eq!(ends.so_far(), []);
    ok!(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_eq!(s.read::<u8>(to), [7; 9]);
    assert_eq!(ends.so_far(), [2, 1]);
}

#[test]
fn many_handles_come_and_go() {
    let s = Setup::new();
    for _ in 0..3 {
        let buffers: Vec<_> = (0..2000_u32).map(|i| s.buffer(&[i])).collect();
        for (i, buffer) in (0..).zip(buffers) {
            assert_eq!(s.read::<u32>(buffer), [i]);
            ok!(clReleaseMemObject(buffer));
        }
    }
}
