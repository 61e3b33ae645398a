//! A context of the CPU and two accelerators, and short ways to use it.

pub use std::sync::Arc;
pub use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, channel};

use weftcl_cpu::Cpu;
use weftcl_runtime::device::Device;
pub use weftcl_runtime::*;

use crate::apart::{Apart, Face};

const SOURCE: &str = "
uint first(const global uint *from) { return *from; }
kernel void mix(global uint *to, global uint *from, uint salt) {
    size_t i = get_global_id(0);
    to[i] = to[i] * 3 + first(from + i) + salt;
}
void set(const global uint *to, uint value) { *(global uint *)to = value; }
kernel void sly(const global uint *to, const global uint *unused, uint value) {
    set(to + get_global_id(0), value);
}
kernel void sample(global uint *to, read_only image2d_t from, uint row) {
    to[get_global_id(0)] = read_imageui(from, (int2)(get_global_id(0), row)).x;
}";

pub const CPU: usize = 0;
pub const IN_ORDER: QueueMode = QueueMode { out_of_order: false, profiling: false, priority: 0 };
pub const OUT_OF_ORDER: QueueMode = QueueMode { out_of_order: true, ..IN_ORDER };

pub struct Setup {
    pub context: Arc<Context>,
    pub program: Arc<Program>,
    pub sentences: Receiver<String>,
    faces: [&'static Face; 2],
}

impl Setup {
    pub fn new() -> Self {
        let cpu: &'static dyn Device = Box::leak(Box::new(Cpu::new()));
        let (faces, (sender, sentences)) = ([1, 2].map(Face::new), channel());
        let listener = Box::new(move |sentence: &str| _ = sender.send(sentence.to_owned()));
        let context = Context::new(cpu, &[cpu, faces[0], faces[1]], Vec::new(), Some(listener));
        let context = context.unwrap();
        let program = Program::from_source(context.clone(), SOURCE.into());
        program.build(&[], "").unwrap();
        Self { context, program, sentences, faces }
    }

    /// `device` is 1 or 2.
    pub fn apart(&self, device: usize) -> &'static Apart {
        self.faces[device - 1].0
    }

    /// The bytes that have gone up to an accelerator and down from it since this was last asked.
    pub fn traffic(&self, device: usize) -> (usize, usize) {
        let counts = &self.apart(device).counts;
        (counts.bytes_up.swap(0, Relaxed), counts.bytes_down.swap(0, Relaxed))
    }

    pub fn queue(&self, device: usize, mode: QueueMode) -> Arc<Queue> {
        Queue::new(self.context.clone(), self.context.devices[device], mode, Vec::new())
    }

    pub fn queues(&self) -> [Arc<Queue>; 3] {
        [0, 1, 2].map(|device| self.queue(device, IN_ORDER))
    }

    pub fn buffer_with(&self, words: usize, contents: Contents) -> Arc<Memory> {
        // SAFETY: the tests keep the words that they give.
        unsafe { Memory::buffer(self.context.clone(), usage(), words * 4, contents) }.unwrap()
    }

    pub fn buffer(&self, words: &[u32]) -> Arc<Memory> {
        self.buffer_with(words.len(), Contents::Copied(words.as_ptr() as usize))
    }

    /// A launch with a work-item for each word of the first buffer.
    pub fn call(&self, queue: &Queue, name: &str, objects: [&Arc<Memory>; 2], word: u32) -> Work {
        let args = objects.map(|memory| ArgValue::Memory(Some(memory.clone())));
        launch(queue, &self.kernel(name, args, word), objects[0].size() / 4)
    }

    pub fn kernel(&self, name: &str, [a, b]: [ArgValue; 2], word: u32) -> Arc<Kernel> {
        let (kernel, word) = (Kernel::new(&self.program, name).unwrap(), word.to_ne_bytes());
        for (index, value) in [a, b, ArgValue::Bytes(&word)].into_iter().enumerate() {
            kernel.set_arg(index, value).unwrap();
        }
        kernel
    }
}

pub fn usage() -> Usage {
    let (kernel, host) = (Access::BOTH, Access::BOTH);
    Usage { kernel, host, pinned: false, flags: 0, properties: Vec::new() }
}

pub fn launch(queue: &Queue, kernel: &Kernel, items: usize) -> Work {
    let range =
        Range { dimensions: 1, offset: [0; 3], global_size: [items, 1, 1], local_size: None };
    Work::launch(queue.device, kernel, range).unwrap()
}

fn command(work: Work, wait_for: &[Arc<Event>]) -> Command<'_> {
    let ordering = Ordering::default();
    Command { work, kind: 0, wait_for, ordering, blocking: false, wants_event: false }
}

/// Enqueues with no event.
pub fn post(queue: &Arc<Queue>, work: Work) -> Result<()> {
    queue.clone().submit(command(work, &[])).map(drop)
}

pub fn enqueue(queue: &Arc<Queue>, work: Work, wait_for: &[Arc<Event>]) -> Arc<Event> {
    let command = Command { wants_event: true, ..command(work, wait_for) };
    queue.clone().submit(command).unwrap().unwrap()
}

pub fn run(queue: &Arc<Queue>, work: Work) {
    queue.clone().submit(Command { blocking: true, ..command(work, &[]) }).unwrap();
}

/// The caller keeps the words until the command that uses them has ended.
pub fn host(words: *const [u32]) -> Region {
    // SAFETY: as above.
    unsafe { Region::host_range(words.cast::<u32>() as usize, words.len() * 4) }.unwrap()
}

pub fn read(queue: &Arc<Queue>, buffer: &Arc<Memory>) -> Vec<u32> {
    let mut words = vec![0; buffer.size() / 4];
    run(queue, Work::copy(buffer.whole(), host(&raw mut words[..])).unwrap());
    words
}

/// Waits for something that must come.
pub fn expect<T>(receiver: &Receiver<T>) -> T {
    receiver.recv_timeout(std::time::Duration::from_secs(60)).expect("progress")
}
