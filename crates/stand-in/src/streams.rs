//! Streams and events, and the one thread that does the work of all devices.
//!
//! Work waits until someone asks how far it is, or for [`PATIENCE`]. Then the step that was
//! submitted last goes first, if nothing orders it, so that a missing dependency shows.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Once, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::status::{Refusal, Result};

const PATIENCE: Duration = Duration::from_millis(2);

pub type Work = Arc<dyn Fn() -> Result + Send + Sync>;

/// A point in a stream, and when it was reached.
pub type Mark = Arc<OnceLock<Instant>>;

pub enum Step {
    Work(Work),
    Reach(Mark),
    Await(Mark),
}

pub struct Stream {
    pub device: usize,
    /// Names its queue, which lives on until it is empty.
    number: u64,
    pub capture: Mutex<Option<Vec<Work>>>,
}

struct State {
    /// The unfinished steps of each stream and its device, each with its place among all steps.
    queues: BTreeMap<(u64, usize), VecDeque<(u64, Step)>>,
    faults: BTreeMap<usize, Refusal>,
    count: u64,
    urged: bool,
}

static STATE: Mutex<State> =
    Mutex::new(State { queues: BTreeMap::new(), faults: BTreeMap::new(), count: 0, urged: false });
static WANTED: Condvar = Condvar::new();
static DONE: Condvar = Condvar::new();

impl State {
    fn number(&mut self) -> u64 {
        self.count += 1;
        self.count
    }

    fn health(&self, device: usize) -> Result {
        self.faults
            .get(&device)
            .map_or(Ok(()), |fault| Err(Refusal { reason: String::new(), ..*fault }))
    }

    fn urge(&mut self) {
        if !std::mem::replace(&mut self.urged, true) {
            WANTED.notify_one();
        }
    }
}

/// The code of the fault, if a kernel has ended all use of this device.
pub fn health(device: usize) -> Result {
    STATE.lock().health(device)
}

impl Stream {
    pub fn new(device: usize) -> Self {
        Self { device, number: STATE.lock().number(), capture: Mutex::new(None) }
    }

    pub fn submit(&self, step: Step) -> Result {
        static WORKER: Once = Once::new();
        if let Some(captured) = &mut *self.capture.lock() {
            let Step::Work(work) = step else {
                return Err(refusal!(CaptureUnsupported, "only copies and launches are captured"));
            };
            captured.push(work);
            return Ok(());
        }
        WORKER.call_once(|| drop(std::thread::spawn(serve)));
        let mut state = STATE.lock();
        if state.queues.is_empty() {
            WANTED.notify_one();
        }
        let place = state.number();
        state.queues.entry((self.number, self.device)).or_default().push_back((place, step));
        Ok(())
    }

    pub fn run(&self, work: impl Fn() -> Result + Send + Sync + 'static) -> Result {
        self.submit(Step::Work(Arc::new(work)))
    }

    pub fn query(&self) -> Result {
        require!(self.capture.lock().is_none(), CaptureUnsupported, "the stream is capturing");
        poll(self.device, |state| !state.queues.contains_key(&(self.number, self.device)))
    }

    pub fn synchronize(&self) -> Result {
        let mark = Mark::default();
        self.submit(Step::Reach(mark.clone()))?;
        wait(self.device, |_| mark.get().is_some())
    }
}

pub fn query(device: usize, mark: &Mark) -> Result {
    poll(device, |_| mark.get().is_some())
}

/// Waits for everything that has been submitted to a device so far.
pub fn synchronize(device: usize) -> Result {
    let last = STATE.lock().count;
    wait(device, |state| {
        state.queues.iter().all(|(key, steps)| key.1 != device || steps[0].0 > last)
    })
}

fn poll(device: usize, is_done: impl Fn(&State) -> bool) -> Result {
    let mut state = STATE.lock();
    state.health(device)?;
    if is_done(&state) {
        return Ok(());
    }
    state.urge();
    drop(state);
    // A real device would not have to share the caller's processor.
    std::thread::yield_now();
    Err(refusal!(NotReady, ""))
}

fn wait(device: usize, is_done: impl Fn(&State) -> bool) -> Result {
    let mut state = STATE.lock();
    while !is_done(&state) {
        state.urge();
        DONE.wait(&mut state);
    }
    state.health(device)
}

fn serve() {
    let mut state = STATE.lock();
    loop {
        while state.queues.is_empty() {
            state.urged = false;
            WANTED.wait(&mut state);
        }
        if !state.urged {
            WANTED.wait_for(&mut state, PATIENCE);
            state.urged = true;
        }
        let is_ready = |step: &Step| !matches!(step, Step::Await(mark) if mark.get().is_none());
        let ready = state.queues.iter().filter(|(_, steps)| is_ready(&steps[0].1));
        let (&key, steps) =
            ready.max_by_key(|(_, steps)| steps[0].0).expect("a mark is older than who awaits it");
        match &steps[0].1 {
            Step::Work(work) if state.health(key.1).is_ok() => {
                let work = work.clone();
                if let Err(fault) = MutexGuard::unlocked(&mut state, || contained(work)) {
                    eprintln!("stand-in driver: a kernel faulted: {}", fault.reason);
                    state.faults.insert(key.1, fault);
                }
            }
            Step::Reach(mark) => drop(mark.set(Instant::now())),
            _ => {}
        }
        let steps = state.queues.get_mut(&key).expect("only this thread removes steps");
        steps.pop_front();
        if steps.is_empty() {
            state.queues.remove(&key);
        }
        DONE.notify_all();
    }
}

/// A panic must not leave the application waiting for ever.
fn contained(work: Work) -> Result {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work()))
        .unwrap_or_else(|_| Err(refusal!(LaunchFailed, "the stand-in panicked")))
}
