//! Order, progress, failure, callbacks and threads.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex};

use crate::kit::*;

const STEP: &str = "kernel void k(global uint *v, uint add) { v[0] = v[0] * 3 + add; }";

extern "C" fn send_status(_: cl_event, status: cl_int, to: *mut c_void) {
    Mailbox::send(to, status);
}

fn marker(queue: cl_command_queue, after: &[cl_event]) -> cl_event {
    let (mut event, (count, after)) = (null_mut(), list(after));
    ok!(clEnqueueMarkerWithWaitList(queue, count, after, &mut event));
    event
}

#[test]
fn commands_run_with_no_flush_and_no_wait() {
    let s = Setup::new();
    for round in 0..20 {
        let (sender, ran) = channel();
        native(s.queue, &[], move || sender.send(round).unwrap());
        assert_eq!(expect(&ran), round);
        // Some rounds find the background threads asleep.
        std::thread::sleep(std::time::Duration::from_micros(50 * round));
    }
}

#[test]
fn independent_commands_really_overlap() {
    let s = Setup::new();
    let queue = s.queue_with(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    let ((to_second, from_first), (to_first, from_second)) = (channel(), channel());
    let (sender, met) = channel();
    for (send, receive, done) in
        [(to_second, from_second, sender.clone()), (to_first, from_first, sender)]
    {
        native(queue, &[], move || {
            send.send(()).unwrap();
            expect(&receive);
            done.send(()).unwrap();
        });
    }
    ok!(clFinish(queue));
    assert_eq!(met.try_iter().count(), 2);
}

#[test]
fn a_wait_does_not_get_stuck_in_someone_elses_command() {
    let s = Setup::new();
    let (release, blocked) = channel();
    let slow = native(s.queue_with(0), &[], move || expect(&blocked));
    native(s.queue, &[], || ());
    ok!(clFinish(s.queue));
    release.send(()).unwrap();
    ok!(clWaitForEvents(1, &slow));
}

#[test]
fn markers_and_barriers_order_an_out_of_order_queue() {
    let s = Setup::new();
    let (queue, gate) = (s.queue_with(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), s.gate());
    let order = Arc::new(Mutex::new(String::new()));
    let note = |letter, after: &[cl_event]| {
        let order = order.clone();
        native(queue, after, move || order.lock().unwrap().push(letter))
    };
    note('b', &[gate]);
    let all_so_far = marker(queue, &[]);
    ok!(clWaitForEvents(1, &note('a', &[])));
    ok!(clEnqueueBarrier(queue));
    let last = note('c', &[]);
    assert_eq!([status(all_so_far), status(last)], [CL_SUBMITTED; 2]);
    ok!(clSetUserEventStatus(gate, CL_COMPLETE));
    ok!(clFinish(queue));
    assert_eq!((order.lock().unwrap().as_str(), status(all_so_far)), ("abc", CL_COMPLETE));
}

#[test]
fn failure_reaches_dependents_and_leaves_the_queue_usable() {
    let (s, statuses) = (Setup::new(), Mailbox::<i32>::new());
    let (k, value, gate) = (s.kernel(STEP), s.buffer(&[1_u32]), s.gate());
    arg(k, 0, value);
    arg(k, 1, 5_u32);
    let first = launch(s.queue, k, &[1], &[gate]);
    let second = launch(s.queue_with(0), k, &[1], &[first]);
    ok!(clSetEventCallback(second, CL_COMPLETE, Some(send_status), statuses.user_data()));
    ok!(clSetUserEventStatus(gate, -99));
    assert_eq!(cl!(clSetUserEventStatus(gate, CL_COMPLETE)), CL_INVALID_OPERATION);
    assert_eq!(s.read::<u32>(value), [1]);
    let failed = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    assert_eq!(cl!(clWaitForEvents(1, &second)), failed);
    assert_eq!([status(gate), status(first), statuses.next()], [-99, failed, failed]);
    let map = make!(clEnqueueMapBuffer(s.queue, value, 1, CL_MAP_READ, 0, 4, 1, &gate, null_mut()));
    assert_eq!(map, Err(failed));
    launch(s.queue, k, &[1], &[]);
    assert_eq!(s.read::<u32>(value), [8]);
}

#[test]
fn releasing_an_unset_user_event_fails_what_waits_for_it() {
    let s = Setup::new();
    let gate = s.gate();
    let waiting = marker(s.queue, &[gate]);
    ok!(clReleaseEvent(gate));
    ok!(clFinish(s.queue));
    assert!(status(waiting) < 0);
}

#[test]
fn callbacks_come_once_for_each_stage_even_after_a_release() {
    let (s, statuses) = (Setup::new(), Mailbox::<i32>::new());
    let gate = s.gate();
    let event = native(s.queue, &[gate], || ());
    for stage in [CL_COMPLETE, CL_RUNNING, CL_SUBMITTED] {
        ok!(clSetEventCallback(event, stage, Some(send_status), statuses.user_data()));
    }
    ok!(clReleaseEvent(event));
    assert_eq!(statuses.so_far(), [CL_SUBMITTED]);
    ok!(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_eq!([statuses.next(), statuses.next()], [CL_RUNNING, CL_COMPLETE]);
}

#[test]
fn a_callback_may_call_the_api_and_take_a_lock_held_over_a_wait() {
    static LOCK: Mutex<()> = Mutex::new(());
    extern "C" fn open(_: cl_event, _: cl_int, gate: *mut c_void) {
        let _held = LOCK.lock().unwrap();
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
    }
    let s = Setup::new();
    let (start, opened, held) = (s.gate(), s.gate(), LOCK.lock().unwrap());
    ok!(clSetEventCallback(native(s.queue, &[start], || ()), CL_COMPLETE, Some(open), opened));
    ok!(clSetUserEventStatus(start, CL_COMPLETE));
    ok!(clFinish(s.queue));
    drop(held);
    ok!(clWaitForEvents(1, &opened));
}

#[test]
fn profiling_times_are_ordered_and_on_the_hosts_clock() {
    let s = Setup::new();
    let clock = || {
        let mut time = 0;
        ok!(clGetHostTimer(s.device, &mut time));
        time
    };
    let unavailable = |event| {
        cl!(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 0, null_mut(), null_mut()))
            == CL_PROFILING_INFO_NOT_AVAILABLE
    };
    let (gate, mut times) = (s.gate(), vec![clock()]);
    let event = native(s.queue_with(CL_QUEUE_PROFILING_ENABLE), &[gate], || ());
    assert!(unavailable(event) && unavailable(marker(s.queue, &[])));
    ok!(clSetUserEventStatus(gate, CL_COMPLETE));
    ok!(clWaitForEvents(1, &event));
    for name in CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_COMPLETE {
        times.push(info!(u64, clGetEventProfilingInfo(event, name)));
    }
    times.push(clock());
    assert!(times.is_sorted(), "{times:?}");
}

#[test]
fn a_chain_across_queues_keeps_its_order_and_each_launchs_arguments() {
    let s = Setup::new();
    let (k, value, queues) =
        (s.kernel(STEP), s.buffer(&[0_u32]), [s.queue_with(0), s.queue_with(0)]);
    arg(k, 0, value);
    let (mut last, mut want) = (marker(s.queue, &[]), 0_u32);
    for add in 0..3000_u32 {
        arg(k, 1, add);
        let next = launch(queues[add as usize % 2], k, &[1], &[last]);
        ok!(clReleaseEvent(last));
        (last, want) = (next, want.wrapping_mul(3).wrapping_add(add));
    }
    ok!(clWaitForEvents(1, &last));
    assert_eq!(s.read::<u32>(value), [want]);
}

#[test]
fn threads_share_a_queue_and_wait_in_different_ways() {
    let s = Setup::new();
    let (k, total) = (s.kernel("kernel void k(global uint *v) { v[0] += 1; }"), s.buffer(&[0_u32]));
    arg(k, 0, total);
    let shared = [s.queue as usize, k as usize];
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(move || {
                let [queue, k] = shared.map(|handle| handle as *mut c_void);
                for turn in 0..300 {
                    let event = launch(queue, k, &[1], &[]);
                    match turn % 4 {
                        0 => ok!(clFinish(queue)),
                        1 => ok!(clWaitForEvents(1, &event)),
                        _ => assert!(status(event) >= CL_COMPLETE),
                    }
                    ok!(clReleaseEvent(event));
                }
            });
        }
    });
    assert_eq!(s.read::<u32>(total), [1800]);
}

#[test]
fn random_graphs_from_several_threads_keep_every_dependency() {
    let s = Setup::new();
    let modes = [0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE];
    let queues = [modes, modes].concat().into_iter().map(|mode| s.queue_with(mode) as usize);
    let queues: Vec<_> = queues.collect();
    let commands = Mutex::new(Vec::<(usize, Arc<AtomicBool>)>::new());
    let in_order = Arc::new(AtomicBool::new(true));
    let enqueue_many = |mut seed: u64| {
        let mut below = |limit: usize| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (seed >> 33) as usize % limit
        };
        for _ in 0..1500 {
            let queue = queues[below(queues.len())] as cl_command_queue;
            let recent =
                commands.lock().unwrap().iter().rev().take(12).cloned().collect::<Vec<_>>();
            let (after, needed): (Vec<_>, Vec<_>) =
                recent.into_iter().filter(|_| below(5) == 0).unzip();
            let after: Vec<_> = after.into_iter().map(|event| event as cl_event).collect();
            let (done, in_order) = (Arc::new(AtomicBool::new(false)), in_order.clone());
            let ours = done.clone();
            let event = native(queue, &after, move || {
                in_order.fetch_and(needed.iter().all(|first| first.load(SeqCst)), SeqCst);
                ours.store(true, SeqCst);
            });
            commands.lock().unwrap().push((event as usize, done.clone()));
            match below(16) {
                0 => ok!(clFinish(queue)),
                1 => ok!(clWaitForEvents(1, &event)),
                2 => ok!(clWaitForEvents(1, &marker(queue, &[]))),
                _ => continue,
            }
            assert!(done.load(SeqCst));
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|seed| _ = scope.spawn(move || enqueue_many(seed))));
    queues.iter().for_each(|&queue| ok!(clFinish(queue as cl_command_queue)));
    assert!(commands.into_inner().unwrap().iter().all(|command| command.1.load(SeqCst)));
    assert!(in_order.load(SeqCst));
}
