//! The forms of one kernel: which a launch should use, and having them compiled or fetched.
//!
//! A kernel starts on its simple form and is only timed. Once it is warm, or if the cache knows
//! it, its launches are watched and [`policy`] decides. This file does what the policy asks.

mod allowance;
mod background;
mod cache;
mod duel;
pub mod facts;
mod fingerprint;
mod policy;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use weftcl_ir::{FuncId, Module, Op, Space};
use weftcl_runtime::device::{Arg, DeviceError, NdRange};
use weftcl_runtime::{note, now};
use weftcl_settings::{Tier, log};
use weftcl_simd::Interest;

use self::allowance::Allowance;
use self::cache::{Cache, Index};
use self::facts::Subjects;
pub use self::policy::Sample;
use self::policy::{Job, Policy, Reason, Standing, Ticket, Verdict};
use crate::code::{self, Code, Failure, TunedObject};
use crate::os::machine;
use crate::os::per_process::Generation;
use crate::os::store::Store;
use crate::os::threads::Clock;
use crate::stats::{Counter, Record};

/// Set once LLVM has proved to be missing.
static NO_LLVM: AtomicBool = AtomicBool::new(false);
static ALLOWANCE: Allowance = Allowance::new();

/// Reading the clock is a fifth of the cost of a tiny launch: one tuned work-group that takes less
/// than this. There is little to learn from those, so only one in [`TIMED_EVERY`] is timed.
const TINY_NS: f32 = 1_000.0;
/// A prime, so that it does not keep step with the application's loops.
const TIMED_EVERY: u32 = 17;

/// The first guess at the time to compile a tuned form, from the size of the simple one.
fn estimate_compile_ns(instructions: usize) -> u64 {
    10_000_000 + 30_000 * instructions as u64
}

/// How to run the next slice of a launch.
pub struct Plan {
    pub code: Arc<Code>,
    /// The expected time of one work-item.
    pub item_ns: Option<f32>,
    /// Whether asking again later may give other code.
    pub may_improve: bool,
    pub threads: usize,
    pub clock: Clock,
    /// If not, the launch is one work-group, and is not to be recorded.
    pub is_timed: bool,
    ticket: Option<Ticket>,
}

impl Plan {
    /// Whether this code is on a trial that a short slice would serve.
    pub fn is_brief(&self) -> bool {
        self.ticket.is_some_and(|ticket| ticket.is_brief)
    }
}

pub struct Tiers {
    program: Arc<Module>,
    id: FuncId,
    tier: Tier,
    stats: OnceLock<Option<&'static Record>>,
    source: OnceLock<Source>,
    watch: OnceLock<(Interest, Subjects)>,
    state: Mutex<State>,
    /// Notified when a job ends.
    compiled: Condvar,
    /// The process whose threads may hold its locks and have its jobs.
    process: Generation,
    /// What takes its place in the child of a fork.
    heir: OnceLock<Arc<Self>>,
}

/// The kernel alone, unoptimised.
struct Source {
    module: Module,
    kernel: FuncId,
    cache: Option<Cache>,
    /// Whether work-groups have a way to wait for each other.
    communicates: bool,
}

#[derive(Default)]
struct State {
    started: bool,
    simple: Option<Arc<Code>>,
    /// The latest time of a work-item on the simple form, and on any tuned one.
    item_ns: [Option<f32>; 2],
    /// The time used before there was a policy.
    unwatched_ns: u64,
    tiny_launches: u32,
    compile_ns: u64,
    policy: Option<Policy<Arc<Code>>>,
    last_failure: String,
}

impl Tiers {
    pub fn new(program: Arc<Module>, id: FuncId) -> Self {
        Self {
            program,
            id,
            tier: weftcl_settings::get().tier,
            stats: OnceLock::new(),
            source: OnceLock::new(),
            watch: OnceLock::new(),
            state: Mutex::default(),
            compiled: Condvar::new(),
            process: Generation::current(),
            heir: OnceLock::new(),
        }
    }

    /// The tiers that a launch must use: these, or their heir after a fork.
    #[inline]
    pub fn of_this_process(self: &Arc<Self>) -> &Arc<Self> {
        let mut tiers = self;
        while tiers.process != Generation::current() {
            let inherited = tiers;
            tiers = inherited.heir.get_or_init(|| Arc::new(inherited.make_heir()));
        }
        tiers
    }

    /// The heir keeps the code and the times, unless a thread of the parent was changing them, as
    /// one does while it compiles. That thread is not here to finish, so the kernel starts afresh.
    #[cold]
    fn make_heir(&self) -> Self {
        let mut heir = Self::new(self.program.clone(), self.id);
        heir.stats = self.stats.clone();
        if let Some(guard) = self.state.try_lock() {
            // Unlocking might try to wake one of the parent's threads.
            let mut state = std::mem::take(MutexGuard::leak(guard));
            state.policy.iter_mut().for_each(Policy::forget_jobs);
            (heir.state, heir.watch) = (Mutex::new(state), self.watch.clone());
        }
        heir
    }

    fn name(&self) -> &str {
        &self.program.functions[self.id].name
    }

    #[inline]
    pub fn stats(&self) -> Option<&'static Record> {
        *self.stats.get_or_init(|| Record::new(self.name()))
    }

    fn source(&self) -> &Source {
        self.source.get_or_init(|| {
            let (module, kernel) = weftcl_opt::extract(&self.program, self.id);
            let directory = weftcl_settings::get().cache_dir.as_deref();
            let cache = directory.filter(|_| self.tier != Tier::Simple).map(|directory| {
                Cache::new(Store::new(directory), fingerprint::fingerprint(&module, kernel))
            });
            let mut values = module.functions.values().flat_map(|func| func.values.values());
            let communicates = values.any(|value| match value.op {
                Op::Atomic(atomic) => atomic.space != Space::Local,
                Op::Load(access) => access.volatile && access.space.may_overlap(Space::Global),
                _ => false,
            });
            Source { module, kernel, cache, communicates }
        })
    }

    /// # Safety
    ///
    /// `args` match the kernel's parameters and name live memory.
    #[inline]
    pub unsafe fn plan(
        &self,
        range: &NdRange,
        args: &[Arg],
        group_items: u64,
    ) -> Result<Plan, DeviceError> {
        let mut state = self.state.lock();
        if !state.started {
            self.start(&mut state);
        }
        let mut may_wait = true;
        loop {
            let (mut tuned, mut ticket, mut waiting) = (None, None, false);
            if let (Some(policy), Some((_, subjects))) = (&mut state.policy, self.watch.get()) {
                let is_short = group_items < range.local_size.iter().product::<usize>() as u64;
                let range = if is_short { &facts::of_any_local_size(range) } else { range };
                // SAFETY: the caller's promise is the same.
                let facts = unsafe { subjects.observe(range, args) };
                let chosen = policy.choose(facts, &mut |standing| self.fetch(standing));
                (tuned, ticket, waiting) = (chosen.0, Some(chosen.1), policy.is_waiting());
            }
            if let (None, Some(ticket), Tier::Tuned) = (&tuned, &ticket, self.tier) {
                self.compile_now(&mut state, ticket)?;
                continue;
            }
            let latest_ns = state.item_ns[usize::from(tuned.is_some())];
            let item_ns = ticket.and_then(|ticket| ticket.item_ns).or(latest_ns);
            let waiting = waiting && tuned.is_none();
            // A work-group cannot change form once it has begun, so a long one is better put off.
            let group_ns = (item_ns.unwrap_or(0.0) * group_items as f32) as u64;
            if waiting && group_ns > state.compile_ns && std::mem::take(&mut may_wait) {
                self.compiled.wait_for(&mut state, Duration::from_nanos(group_ns));
                continue;
            }
            let is_trial = ticket.is_some_and(|ticket| ticket.is_trial());
            let is_tiny = (tuned.is_some() && !is_trial && range.global_size == range.local_size)
                && ticket
                    .and_then(|it| it.item_ns)
                    .is_some_and(|ns| ns * (group_items as f32) < TINY_NS);
            state.tiny_launches = if is_tiny { (state.tiny_launches + 1) % TIMED_EVERY } else { 0 };
            return Ok(Plan {
                is_timed: state.tiny_launches == 0,
                code: tuned.map_or_else(|| self.simple(&mut state), Ok)?,
                item_ns,
                may_improve: self.may_tune() && ticket.is_none_or(|ticket| ticket.may_improve),
                // The compiler can do more with a processor than the simple form can.
                threads: (machine::threads() - usize::from(waiting)).max(1),
                clock: if is_trial { Clock::Thread } else { Clock::Wall },
                ticket,
            });
        }
    }

    #[inline]
    pub fn record(self: &Arc<Self>, plan: &Plan, sample: Sample) {
        let mut guard = self.state.lock();
        let state = &mut *guard;
        state.item_ns[usize::from(plan.code.is_tuned())] = Some(sample.item_ns());
        let (Some(policy), Some(ticket)) = (&mut state.policy, &plan.ticket) else {
            state.unwatched_ns += sample.nanoseconds;
            let warm = state.unwatched_ns.saturating_add(sample.ahead_ns()) > state.compile_ns / 4;
            if warm && state.policy.is_none() && self.may_tune() {
                self.begin_watching(state, None);
            }
            return;
        };
        let credit_ns = std::mem::take(&mut state.unwatched_ns);
        let (job, verdict) = policy.record(ticket, sample, credit_ns, &ALLOWANCE);
        let compile_ns = state.compile_ns;
        drop(guard);
        if let Some(Verdict { standing, ratio }) = verdict {
            let (name, choice) = (self.name(), standing.tried - 1);
            let fate = if standing.best == Some(choice) { "kept" } else { "dropped" };
            log!(
                "kernel '{name}': choice {choice} ran at {ratio:.2} times the speed, and is {fate}"
            );
            note!(now(), ("choose code for {name}"), ("choice {choice} is {fate}"));
            self.remember(standing, compile_ns);
        }
        if let Some(job) = job {
            self.compile_in_background(job, compile_ns);
        }
    }

    #[cold]
    fn compile_in_background(self: &Arc<Self>, job: Job, expected_ns: u64) {
        let (tiers, urgent) = (Arc::downgrade(self), job.reason == Reason::Family);
        // A deposit, so that many kernels cannot all spend the same allowance.
        let deposit = if urgent { 0 } else { 2 * expected_ns };
        ALLOWANCE.spend(deposit);
        background::submit(urgent, move || {
            // A kernel that has been released in the meantime is not compiled.
            if let Some(tiers) = tiers.upgrade() {
                let made = tiers.compile(&job);
                if let (Ok((_, Some(spent))), false) = (&made, urgent) {
                    ALLOWANCE.spend(*spent);
                }
                tiers.finish(&mut tiers.state.lock(), job, made);
            }
            ALLOWANCE.refund(deposit);
        });
    }

    #[inline]
    pub fn groups_may_communicate(&self) -> bool {
        self.source().communicates
    }

    #[inline]
    fn may_tune(&self) -> bool {
        self.tier != Tier::Simple && !NO_LLVM.load(Relaxed)
    }

    #[cold]
    fn start(&self, state: &mut State) {
        let source = self.source();
        let index = source.cache.as_ref().and_then(Cache::index);
        state.started = true;
        state.compile_ns = estimate_compile_ns(code::instructions(&source.module));
        if index.is_some() || self.tier == Tier::Tuned {
            self.begin_watching(state, index);
        }
    }

    #[cold]
    fn begin_watching(&self, state: &mut State, index: Option<Index>) {
        let Source { module, kernel, .. } = self.source();
        let Index { interest, compile_ns, mut variants } = index.unwrap_or_else(|| {
            let interest = code::contain(|| Ok(weftcl_simd::interest(module, *kernel)));
            let interest = interest.unwrap_or(Interest { local_size: true, args: Vec::new() });
            Index { interest, compile_ns: state.compile_ns, variants: Vec::new() }
        });
        let subjects = Subjects::new(module, *kernel, &interest);
        variants.retain(|standing| standing.guard.words.len() == subjects.len());
        state.compile_ns = compile_ns;
        state.policy = Some(Policy::new(subjects.shape_len(), compile_ns, variants));
        self.watch.get_or_init(|| (interest, subjects));
    }

    #[inline]
    fn simple(&self, state: &mut State) -> Result<Arc<Code>, DeviceError> {
        match &state.simple {
            Some(code) => Ok(code.clone()),
            None => self.compile_simple(state),
        }
    }

    #[cold]
    fn compile_simple(&self, state: &mut State) -> Result<Arc<Code>, DeviceError> {
        let Source { module, kernel, .. } = self.source();
        let start = now();
        let code = match Code::simple(module.clone(), *kernel) {
            Ok((code, instructions)) => {
                if state.policy.is_none() {
                    state.compile_ns = estimate_compile_ns(instructions);
                }
                code
            }
            Err(Failure { reason, .. }) => {
                log!("kernel '{}' runs unoptimised: {reason}", self.name());
                Code::unoptimized(module, *kernel).map_err(|Failure { reason, .. }| {
                    DeviceError(format!("kernel '{}' cannot be compiled: {reason}", self.name()))
                })?
            }
        };
        note!(start, ("compile {}", self.name()), ("the simple form"));
        Ok(state.simple.insert(Arc::new(code)).clone())
    }

    #[cold]
    fn compile_now(
        &self,
        state: &mut MutexGuard<'_, State>,
        ticket: &Ticket,
    ) -> Result<(), DeviceError> {
        let Some(job) = state.policy.as_mut().and_then(|p| p.family_job(ticket, false)) else {
            let (name, reason) = (self.name(), &state.last_failure);
            return Err(DeviceError(format!(
                "WEFT_TIER is tuned, but kernel '{name}' has no tuned form: {reason}"
            )));
        };
        let made = self.compile(&job);
        self.finish(state, job, made);
        Ok(())
    }

    #[cold]
    fn fetch(&self, standing: &Standing) -> Option<Arc<Code>> {
        let choice = standing.best?;
        let request = self.watch.get()?.1.request(&standing.guard, choice);
        let code = self.source().cache.as_ref()?.object(&request)?.load().ok()?;
        log!("kernel '{}': choice {choice} came from the cache", self.name());
        note!(now(), ("tuned code for {}", self.name()), ("choice {choice}, from the cache"));
        Some(Arc::new(code))
    }

    /// Gives the code, and the time that it took if it was not in the cache.
    fn compile(&self, job: &Job) -> Result<(Code, Option<u64>), Failure> {
        let Source { module, kernel, cache, .. } = self.source();
        let (_, subjects) = self.watch.wait();
        let request = subjects.request(&job.guard, job.choice);
        // A claim lasts until this returns, with the object in the cache.
        let found = cache.as_ref().map(|cache| cache.object_or_claim(&request));
        if let Some(Ok(Some(object))) = &found
            && let Ok(code) = object.load()
        {
            return Ok((code, None));
        }
        let start = Clock::Wall.now();
        let object = TunedObject::compile(module, *kernel, &request, background::helper())?;
        let (code, spent) = (object.load()?, Clock::Wall.now() - start);
        cache.iter().for_each(|cache| cache.keep(&request, &object));
        self.stats().iter().for_each(|stats| stats.add(Counter::Compiles, 1));
        note!(start, ("compile {}", self.name()), ("the tuned form, choice {}", job.choice));
        log!(
            "kernel '{}': compiled choice {} of {} in {:.1} ms, width {}, tile {:?}, assuming {}; \
             the helper's peak memory is {} MiB",
            self.name(),
            job.choice,
            code.shape.choices,
            spent as f64 / 1e6,
            code.shape.width,
            code.shape.tile,
            subjects.describe(&job.guard),
            background::helper().peak_memory() >> 20,
        );
        Ok((code, Some(spent)))
    }

    fn finish(&self, state: &mut State, job: Job, made: Result<(Code, Option<u64>), Failure>) {
        let Some(policy) = &mut state.policy else { return };
        let made = match made {
            Ok((code, spent)) => {
                // On a busy machine the clock overstates the cost, so it may only creep upwards.
                state.compile_ns =
                    spent.map_or(state.compile_ns, |ns| ns.min(2 * state.compile_ns));
                policy.compile_ns = state.compile_ns;
                let (choices, width) = (code.shape.choices, code.shape.width);
                if job.reason == Reason::Family {
                    note!(now(), ("tuned code for {}", self.name()), ("width {width}"));
                }
                Some((Arc::new(code), choices))
            }
            Err(Failure { reason, no_llvm }) => {
                log!("kernel '{}' has no tuned form: {reason}", self.name());
                NO_LLVM.fetch_or(no_llvm, Relaxed);
                state.last_failure = reason;
                None
            }
        };
        if let Some(standing) = policy.finish(job, made) {
            self.remember(standing, state.compile_ns);
        }
        self.compiled.notify_all();
    }

    fn remember(&self, standing: Standing, compile_ns: u64) {
        if let (Some(cache), Some((interest, _))) = (&self.source().cache, self.watch.get()) {
            cache.remember(interest, compile_ns, standing);
        }
    }
}
