//! Random calls of the C API. An input is a script, of which each step chooses one of [`CALLS`]
//! and its arguments.
//!
//! The application's side of the API's contract is kept where no driver could check it: a pointer
//! has as much memory as its size says, and nothing waits for a user event that is not set. All else
//! may be wrong. At the end everything is released, and then every context must go.

mod arguments;
mod calls;

use std::sync::Arc;
use std::time::{Duration, Instant};

use weftcl as _;
use weftcl_fuzz::rng::Rng;

use self::arguments::{Arg, Frame};
use self::calls::{CALLS, Call, PRELUDE};
use crate::mutate;
use crate::targets::{Result, Trial};
use crate::worker::stage;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Platform,
    Device,
    Context,
    Queue,
    Buffer,
    Image,
    Pipe,
    Sampler,
    Program,
    Kernel,
    Event,
    UserEvent,
    Recording,
    Command,
    /// An allocation, which may have been freed and so is never touched.
    Block,
    Mapping,
}

/// The calls that let go of objects, in the order of their use at the end.
const RELEASES: [(&str, &[Kind]); 9] = [
    ("clReleaseCommandBufferKHR", &[Kind::Recording]),
    ("clReleaseEvent", &[Kind::Event, Kind::UserEvent]),
    ("clReleaseKernel", &[Kind::Kernel]),
    ("clReleaseProgram", &[Kind::Program]),
    ("clReleaseSampler", &[Kind::Sampler]),
    ("clReleaseMemObject", &[Kind::Buffer, Kind::Image, Kind::Pipe]),
    ("clReleaseCommandQueue", &[Kind::Queue]),
    ("clReleaseContext", &[Kind::Context]),
    ("clReleaseDevice", &[Kind::Device]),
];

#[derive(Default)]
struct Application {
    /// All that the script has made, released or not.
    objects: Vec<(Kind, usize)>,
    /// Each context holds a clone until it has gone.
    contexts: Arc<()>,
}

fn named(name: &str) -> &'static Call {
    CALLS.iter().find(|call| call.name == name).expect("the table has this call")
}

impl Application {
    fn all(&self, kinds: &[Kind]) -> Vec<usize> {
        self.objects.iter().filter(|it| kinds.contains(&it.0)).map(|it| it.1).collect()
    }

    /// Returns whether the call succeeded. A `careful` one has no argument that is wrong on purpose.
    fn step(&mut self, call: &Call, rng: Rng, careful: bool) -> bool {
        let mut frame = Frame::new(self, rng, careful);
        call.args.iter().for_each(|arg| frame.push(arg));
        let Frame { words, outputs, may_block, memory, .. } = frame;
        if may_block {
            self.set_user_events();
        }
        let (result, before) = (call.invoke(&words), self.objects.len());
        let made = call.makes.map(|kind| (kind, result));
        let given =
            outputs.into_iter().flat_map(|(kind, at)| memory[at].iter().map(move |&it| (kind, it)));
        for (kind, object) in given.chain(made).filter(|it| it.1 != 0) {
            self.objects.push((kind, object));
            if kind == Kind::Context {
                self.watch(object);
            }
        }
        assert!(call.makes.is_some() || result as i32 <= 0, "{} gave {result}", call.name);
        let could_make =
            call.makes.is_some() || call.args.iter().any(|it| matches!(it, Arg::New(_)));
        if could_make { self.objects.len() > before } else { result as i32 == 0 }
    }

    fn watch(&self, context: usize) {
        extern "C" fn gone(_: usize, count: *const ()) {
            // SAFETY: the pointer came from `into_raw`, and a destructor is called once.
            drop(unsafe { Arc::from_raw(count) });
        }
        let count = Arc::into_raw(self.contexts.clone()) as usize;
        named("clSetContextDestructorCallback").invoke(&[
            context,
            gone as *const () as usize,
            count,
        ]);
    }

    fn set_user_events(&self) {
        for event in self.all(&[Kind::UserEvent]) {
            named("clSetUserEventStatus").invoke(&[event, 0]);
        }
    }

    fn end(self) {
        self.set_user_events();
        for queue in self.all(&[Kind::Queue]) {
            named("clFinish").invoke(&[queue]);
        }
        for (name, kinds) in RELEASES {
            for object in self.all(kinds) {
                // Releasing a root device always succeeds.
                (0..100).find(|_| named(name).invoke(&[object]) as i32 != 0);
            }
        }
        // Callbacks, and the commands of queues that were released earlier, may still hold one.
        let start = Instant::now();
        while Arc::strong_count(&self.contexts) > 1 {
            assert!(
                start.elapsed() < Duration::from_secs(10),
                "a context outlives all its objects"
            );
            std::thread::sleep(Duration::from_micros(100));
        }
    }
}

pub fn check(script: &[u8], _: &mut Trial) -> Result {
    let mut application = Application::default();
    stage("the prelude");
    for (index, &name) in (0..).zip(PRELUDE) {
        let succeeds =
            (0..200).any(|attempt| application.step(named(name), Rng::new(index, attempt), true));
        assert!(succeeds, "{name} never succeeds");
    }
    stage("the calls");
    for mut rng in mutate::steps(script) {
        let (call, careful) = (&CALLS[rng.below(CALLS.len() as u64) as usize], rng.percent(60));
        // Most calls fail even so, and one that succeeds leads further.
        let attempts = if careful && !call.args.contains(&Arg::Released) { 8 } else { 1 };
        (0..attempts).any(|_| application.step(call, Rng::new(rng.bits(), 0), careful));
    }
    stage("the end");
    application.end();
    Ok(())
}
