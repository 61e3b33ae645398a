//! When commands reach an accelerator's streams, and how their ends are noticed.

use std::sync::mpsc::channel;

use crate::kit::*;

/// A buffer that is already on the first accelerator, which is then stalled.
fn resident(it: &Setup) -> Arc<Memory> {
    let (queue, buffer) = (it.queue(1, IN_ORDER), it.buffer(&[0; 8]));
    run(&queue, Work::migrate(&queue, vec![buffer.whole()], false, true));
    it.apart(1).stalled.store(true, Relaxed);
    buffer
}

#[test]
fn a_burst_is_submitted_at_enqueue_with_no_marks() {
    let it = Setup::new();
    let (queue, buffer, counts) = (it.queue(1, IN_ORDER), resident(&it), &it.apart(1).counts);
    for count in 1..=5 {
        post(&queue, it.call(&queue, "mix", [&buffer, &buffer], 1)).unwrap();
        assert_eq!(counts.launches.load(Relaxed), count);
    }
    queue.finish().unwrap();
    assert_eq!(read(&queue, &buffer), [341; 8]);
    assert_eq!(counts.marks.load(Relaxed), 0);
}

#[test]
fn queues_of_one_device_wait_for_each_other_without_the_host() {
    let it = Setup::new();
    let (queues, buffer) = ([IN_ORDER, OUT_OF_ORDER].map(|mode| it.queue(1, mode)), resident(&it));
    let mut events = Vec::new();
    for (salt, queue) in (1..=4).zip(queues.iter().cycle()) {
        let work = it.call(queue, "mix", [&buffer, &buffer], salt);
        events.push(enqueue(queue, work, &events[events.len().saturating_sub(1)..]));
    }
    assert_eq!(it.apart(1).counts.launches.load(Relaxed), 4);
    Event::wait_for(&events[3..]).unwrap();
    assert!(events.iter().all(|event| event.status() == 0));
    assert_eq!(read(&queues[0], &buffer), [112; 8]);
}

#[test]
fn out_of_order_a_copy_passes_a_kernel() {
    let it = Setup::new();
    let (queue, [busy, idle]) = (it.queue(1, OUT_OF_ORDER), [(); 2].map(|()| resident(&it)));
    let kernel = enqueue(&queue, it.call(&queue, "mix", [&busy, &busy], 1), &[]);
    assert_eq!(read(&queue, &idle), [0; 8]);
    assert!(kernel.poll() > 0);
    queue.finish().unwrap();
    assert_eq!(kernel.status(), 0);
}

#[test]
fn work_crosses_devices_and_calls_back_though_nobody_waits() {
    let it = Setup::new();
    let (queues, buffer, gate) = (it.queues(), it.buffer(&[0; 8]), Event::user(it.context.clone()));
    let last = [1, CPU, 2, 1].into_iter().fold(gate.clone(), |last, device| {
        let queue = &queues[device];
        enqueue(queue, it.call(queue, "mix", [&buffer, &buffer], 1), &[last])
    });
    let (sender, ended) = channel();
    last.listen(Stage::Complete, move |status| _ = sender.send(status));
    assert_eq!(it.apart(1).counts.launches.load(Relaxed), 0);
    gate.set_user_status(0).unwrap();
    assert_eq!(expect(&ended), 0);
    assert_eq!(read(&queues[CPU], &buffer), [85; 8]);
}

#[test]
fn what_a_command_holds_is_let_go_though_nobody_asks() {
    let it = Setup::new();
    let (queue, buffer, (sender, gone)) = (it.queue(1, IN_ORDER), it.buffer(&[0; 8]), channel());
    buffer.destructors.push(move || _ = sender.send(()));
    post(&queue, it.call(&queue, "mix", [&buffer, &buffer], 1)).unwrap();
    drop((buffer, queue));
    expect(&gone);
}

#[test]
fn profiled_commands_have_the_devices_times() {
    let it = Setup::new();
    let (queue, buffer) = (it.queue(1, QueueMode { profiling: true, ..IN_ORDER }), resident(&it));
    let works = [it.call(&queue, "mix", [&buffer, &buffer], 1), Work::nothing()];
    let events = works.map(|work| enqueue(&queue, work, &[]));
    let released = now();
    queue.finish().unwrap();
    let [a, b] = events.map(|event| event.times().unwrap());
    assert!(
        [a.queued, b.queued, released, a.started, a.ended, b.started, b.ended, now()].is_sorted()
    );
}

#[test]
fn a_fault_fails_its_event_and_its_dependents_and_no_others() {
    let it = Setup::new();
    let ([cpu, one, two], buffer) = (it.queues(), resident(&it));
    let mix = |queue| it.call(queue, "mix", [&buffer, &buffer], 1);
    let before = enqueue(&one, mix(&one), &[]);
    it.apart(1).faulty.store(true, Relaxed);
    let faulty = enqueue(&one, mix(&one), &[]);
    let later = enqueue(&one, mix(&one), &[]);
    let elsewhere = enqueue(&two, mix(&two), std::slice::from_ref(&faulty));
    assert_eq!(one.finish().unwrap_err().code(), Code::OutOfResources);
    two.finish().unwrap();
    let doomed = Code::ExecStatusErrorForEventsInWaitList as i32;
    let statuses = [before, faulty, later, elsewhere].map(|event| event.status());
    assert_eq!(statuses, [0, Code::OutOfResources as i32, doomed, doomed]);
    assert_eq!(Vec::from_iter(it.sentences.try_iter()), ["the kernel faulted"]);

    let fresh = it.buffer(&[1; 8]);
    for queue in [&cpu, &two] {
        run(queue, it.call(queue, "mix", [&fresh, &fresh], 0));
    }
    assert_eq!(read(&cpu, &fresh), [16; 8]);
}

#[test]
fn a_command_after_a_failed_event_never_reaches_the_device() {
    let it = Setup::new();
    let (queue, buffer, gate) =
        (it.queue(1, IN_ORDER), resident(&it), Event::user(it.context.clone()));
    let mix = || it.call(&queue, "mix", [&buffer, &buffer], 1);
    let events =
        [&[][..], std::slice::from_ref(&gate), &[]].map(|after| enqueue(&queue, mix(), after));
    gate.set_user_status(-1).unwrap();
    queue.finish().unwrap();
    assert_eq!(events.map(|event| event.status() < 0), [false, true, true]);
    assert_eq!(read(&queue, &buffer), [1; 8]);
}
