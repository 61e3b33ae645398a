//! Many threads at once, and a fork, a `dlclose` or an exit in the middle of their work.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use crate::kit::*;
use crate::process::{in_child, on_both_tiers, passes, status_of_fork};

const SOURCE: &str = "
    kernel void k(global int *total) { atomic_inc(total); }
    kernel void add(global int *own, int step) { own[get_global_id(0)] += step; }";

/// Handles may be used from any thread.
struct Shared<T>(T);

// SAFETY: every call of the API is thread-safe, and nothing else of these is used.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Shared<T> {
    fn get(&self) -> &T {
        &self.0
    }
}

#[test]
fn sixty_four_threads_share_queues_buffers_and_programs() {
    const THREADS: usize = 64;
    const ROUNDS: usize = 20;
    /// The `int`s of one thread's part of a buffer.
    const PART: usize = 32;
    static CALLBACKS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: cl_event, status: cl_int, _: *mut c_void) {
        CALLBACKS.fetch_add(usize::from(status == CL_COMPLETE), SeqCst);
    }
    on_both_tiers(|| {
        let s = Setup::new();
        let (program, total, parts) =
            (s.source(SOURCE), s.buffer(&[0]), s.buffer(&[0; THREADS * PART]));
        let (queues, shared) =
            ([s.queue, s.queue_with(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)], s.kernel(SOURCE));
        let (all, together) =
            (Shared((program, total, parts, queues, shared)), Barrier::new(THREADS));
        let work = |thread: usize| {
            let &(program, total, parts, queues, shared) = all.get();
            together.wait();
            assert!([CL_SUCCESS, CL_INVALID_OPERATION].contains(&build(program, c"")));
            together.wait();
            let own = make!(clCreateKernel(program, c"add".as_ptr())).unwrap();
            let region = [4 * PART * thread, 4 * PART];
            let (kind, region) = (CL_BUFFER_CREATE_TYPE_REGION, region.as_ptr().cast());
            let part = make!(clCreateSubBuffer(parts, 0, kind, region)).unwrap();
            arg(own, 0, part);
            for round in 1..=ROUNDS {
                let (queue, other) = (queues[(thread + round) % 2], queues[thread % 2]);
                ok!(clRetainMemObject(total));
                arg(shared, 0, total);
                arg(own, 1, thread as i32);
                let counted = launch(queue, shared, &[PART], &[]);
                let added = launch(other, own, &[PART], &[counted]);
                ok!(clSetEventCallback(added, CL_COMPLETE, Some(count), null_mut()));
                let mut got = [0; PART];
                let to = got.as_mut_ptr().cast();
                ok!(clEnqueueReadBuffer(queue, part, 1, 0, 4 * PART, to, 1, &added, null_mut()));
                assert_eq!(got, [(thread * round) as i32; PART]);
                [counted, added].into_iter().for_each(|event| ok!(clReleaseEvent(event)));
                ok!(clReleaseMemObject(total));
            }
            ok!(clFinish(queues[thread % 2]));
        };
        std::thread::scope(|scope| (0..THREADS).for_each(|it| _ = scope.spawn(move || work(it))));
        assert_eq!(s.read::<i32>(total), [(THREADS * ROUNDS * PART) as i32]);
        eventually(|| CALLBACKS.load(SeqCst) == THREADS * ROUNDS);
    });
}

/// Builds a program in a new context, and checks a launch that the pool's threads share.
fn from_scratch(step: i32) {
    let s = Setup::new();
    let k =
        s.kernel("kernel void k(global int *v, int n) { v[get_global_id(0)] = n + exp(0.0f); }");
    let values = s.buffer(&[0; 1 << 14]);
    arg(k, 0, values);
    arg(k, 1, step);
    let event = launch(s.queue, k, &[1 << 14], &[]);
    eventually(|| status(event) == CL_COMPLETE);
    assert!(s.read::<i32>(values).iter().all(|&value| value == step + 1));
}

#[test]
fn a_child_makes_its_own_context_whatever_the_other_threads_were_doing() {
    on_both_tiers(|| {
        let done = AtomicBool::new(false);
        from_scratch(0);
        std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| (0..).take_while(|_| !done.load(SeqCst)).for_each(from_scratch));
            }
            let statuses =
                Vec::from_iter((0..8).map(|round| status_of_fork(|| from_scratch(round))));
            done.store(true, SeqCst);
            assert_eq!(statuses, [0; 8]);
        });
    });
}

#[test]
fn work_in_flight_goes_on_after_a_dlclose() {
    passes(&[], || {
        let (s, flag) = (Setup::new(), Box::leak(Box::new(AtomicUsize::new(0))));
        let k = s.kernel("kernel void k(volatile global long *v) { while (*v == 0) {} *v = 2; }");
        ok!(clSetKernelArgSVMPointer(k, 0, flag.as_ptr().cast()));
        let event = launch(s.queue, k, &[1], &[]);
        eventually(|| status(event) == CL_RUNNING);
        // SAFETY: the name ends with a NUL, and the library is closed as often as it was opened.
        unsafe {
            let library = libc::dlopen(library().as_ptr(), libc::RTLD_NOW);
            assert_eq!([libc::dlclose(library), libc::dlclose(library)], [0; 2]);
        }
        flag.store(1, SeqCst);
        eventually(|| status(event) == CL_COMPLETE);
        assert_eq!(flag.load(SeqCst), 2);
    });
}

#[test]
fn exit_while_other_threads_build_and_launch_keeps_its_status() {
    static ROUNDS: AtomicUsize = AtomicUsize::new(0);
    for tier in ["auto", "tuned"] {
        let output = in_child(&[("WEFT_TIER", tier), ("WEFT_CACHE_DIR", "/dev/null")], || {
            for _ in 0..4 {
                std::thread::spawn(|| {
                    loop {
                        from_scratch(ROUNDS.fetch_add(1, SeqCst) as i32);
                    }
                });
            }
            eventually(|| ROUNDS.load(SeqCst) > 6);
            std::process::exit(42);
        });
        assert_eq!(output.unwrap().status.code(), Some(42));
    }
}
