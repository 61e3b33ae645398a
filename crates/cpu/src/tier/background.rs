//! The threads that compile tuned forms while kernels go on running. They end when idle.

use std::collections::VecDeque;
use std::sync::OnceLock;

use parking_lot::Mutex;
use weftcl_llvm::{Choice, Helper};

use crate::os::per_process::PerProcess;
use crate::os::{machine, own_file, threads};

type Task = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Queue {
    /// The urgent tasks, then the others.
    tasks: [VecDeque<Task>; 2],
    threads: usize,
}

static QUEUE: PerProcess<Mutex<Queue>> = PerProcess::new(Mutex::default);

pub fn submit(urgent: bool, task: impl FnOnce() + Send + 'static) {
    let mut queue = QUEUE.get().lock();
    queue.tasks[usize::from(!urgent)].push_back(Box::new(task));
    // An urgent task may have one more thread, so that it need not wait behind a mere trial.
    let most = (machine::threads() / 2).clamp(1, 4) + usize::from(urgent);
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

/// The connection to LLVM, which starts its process on first use.
pub fn helper() -> &'static Helper {
    static HELPER: OnceLock<Helper> = OnceLock::new();
    let llvm = || Choice::parse(&weftcl_settings::get().llvm);
    HELPER.get_or_init(|| Helper::new(own_file::helper_program(), llvm()))
}
