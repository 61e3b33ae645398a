//! Internal to Weft: the observer behind `weft trace`. It only writes a [`journal`], which the
//! command turns into a timeline once the program has ended.

pub mod journal;

use std::fmt;

use weftcl_runtime::observe::{Id, Observer, Summary};
use weftcl_runtime::{Command, Queue, now};

use journal::{Kind, write};

/// The bits of [`Kind::Enqueued`]'s second number.
pub mod flags {
    pub const AFTER_EARLIER: u64 = 1;
    pub const BEFORE_LATER: u64 = 2;
    pub const BLOCKING: u64 = 4;
}

pub struct Tracer;

fn address(queue: &Queue) -> u64 {
    std::ptr::from_ref(queue) as u64
}

impl Observer for Tracer {
    fn call_began(&self, name: &'static str) {
        write(Kind::CallBegan, now(), name, &[]);
    }

    fn call_ended(&self, code: i32) {
        write(Kind::CallEnded, now(), "", &[code as u64][..usize::from(code != 0)]);
    }

    fn queue_made(&self, queue: &Queue) {
        write(Kind::Queue, now(), &queue.device.info().name, &[address(queue)]);
    }

    fn queue_named(&self, queue: &Queue, name: fmt::Arguments<'_>) {
        let name = format!("{name}, {}", queue.device.info().name);
        write(Kind::QueueName, now(), &name, &[address(queue)]);
    }

    fn enqueued(&self, id: Id, queue: &Queue, command: &Command<'_>) {
        let (time, in_order) = (now(), !queue.mode().out_of_order);
        let bits = [
            (in_order || command.ordering.after_earlier, flags::AFTER_EARLIER),
            (in_order || command.ordering.before_later, flags::BEFORE_LATER),
            (command.blocking, flags::BLOCKING),
        ];
        let bits = bits.iter().filter(|bit| bit.0).map(|bit| bit.1).sum();
        let head = [id.0, bits, address(queue)];
        match command.work.summary() {
            Summary::Launch { kernel, global_size: [x, y, z], local_size: [a, b, c] } => {
                let sizes = [x, y, z, a, b, c].map(|size| size as u64);
                let numbers: [u64; 9] =
                    std::array::from_fn(|at| if at < 3 { head[at] } else { sizes[at - 3] });
                write(Kind::Enqueued, time, kernel, &numbers);
            }
            Summary::Transfer { bytes } => {
                write(Kind::Enqueued, time, "", &[head[0], head[1], head[2], bytes as u64]);
            }
            Summary::Marker => write(Kind::Enqueued, time, "marker", &head),
            Summary::Other => write(Kind::Enqueued, time, "", &head),
        }
        for event in command.wait_for {
            write(Kind::WaitsFor, time, "", &[id.0, event.id().0]);
        }
    }

    fn started(&self, id: Id) {
        write(Kind::Started, now(), "", &[id.0]);
    }

    fn ended(&self, id: Id, status: i32, on_device: Option<[u64; 2]>) {
        on_device.inspect(|&[start, _]| write(Kind::Started, start, "", &[id.0]));
        let numbers = &[id.0, status as u64][..1 + usize::from(status != 0)];
        write(Kind::Ended, on_device.map_or_else(now, |[_, end]| end), "", numbers);
    }

    fn noted(&self, since: u64, title: fmt::Arguments<'_>, detail: fmt::Arguments<'_>) {
        write(Kind::Note, now(), &format!("{title}\0{detail}"), &[since]);
    }

    fn wants_times(&self) -> bool {
        true
    }
}
