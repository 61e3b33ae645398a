//! The threads that compile tuned forms while kernels go on running. They end when idle.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::per_process::PerProcess;
use crate::{machine, threads};

type Task = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Queue {
    /// The urgent tasks, then the others.
    tasks: [VecDeque<Task>; 2],
    threads: usize,
}

static QUEUE: PerProcess<Mutex<Queue>> = PerProcess::new(Mutex::default);

/// Runs a task on few enough threads to leave most of the processor to kernels.
pub fn submit(urgent: bool, task: impl FnOnce() + Send + 'static) {
    submit_among(4, urgent, task);
}

/// Runs a task on one of at most this many threads, and never on more than half the cores.
pub fn submit_among(most_threads: usize, urgent: bool, task: impl FnOnce() + Send + 'static) {
    let mut queue = QUEUE.get().lock();
    queue.tasks[usize::from(!urgent)].push_back(Box::new(task));
    // An urgent task may have one more thread, so that it need not wait behind a mere trial.
    let most = (machine::threads() / 2).clamp(1, most_threads) + usize::from(urgent);
    if queue.threads < most && threads::spawn("weft-compiler", work) {
        queue.threads += 1;
    }
}

fn work() {
    loop {
        let mut queue = QUEUE.get().lock();
        let Some(task) = queue.tasks.iter_mut().find_map(VecDeque::pop_front) else {
            queue.threads -= 1;
            return;
        };
        drop(queue);
        task();
    }
}
