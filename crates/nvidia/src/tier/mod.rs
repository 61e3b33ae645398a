//! Decides which code a launch uses, and has it compiled.
//!
//! A kernel starts on *general* code, which serves every launch. Once it is hot, a *variant* that
//! assumes some facts is compiled in the background (`policy`). If the kernel stays busy, the other
//! ways of compiling that variant take turns with it (`race`). All give the same results.

mod jit;
mod policy;
mod race;

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::Arc;

use parking_lot::Mutex;
use weftcl_host::background;
use weftcl_host::stats::Record;
use weftcl_ptx::{Facts, Kernel, Launch};
use weftcl_settings::{Tier, log};

pub use self::jit::Compiled;
use self::jit::Need;
use self::policy::Policy;
use self::race::{Heat, Race};
use crate::Result;
use crate::card::Card;
use crate::mark::Stopwatch;

/// The processor has little else to do while a GPU works.
const COMPILERS: usize = 8;

pub struct Tiers {
    card: &'static Card,
    pub name: Arc<str>,
    pub source: Kernel,
    pub stats: Option<&'static Record>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    general: Option<Arc<Compiled>>,
    variants: Vec<Variant>,
    policy: Policy,
    /// The timed launches that the GPU has yet to finish, oldest first.
    timed: VecDeque<((usize, Heat), Arc<Stopwatch>)>,
}

struct Variant {
    guard: Facts,
    /// By choice. Those that lose stay, because a launch may still be running them.
    codes: Vec<Option<Arc<Compiled>>>,
    best: usize,
    contest: Option<Contest>,
}

struct Contest {
    race: Race,
    /// What the winner is filed under.
    name: u128,
    has_rivals: bool,
}

pub struct Plan {
    pub compiled: Arc<Compiled>,
    /// To be given to [`Tiers::await_time`], if the launch should be timed.
    pub heat: Option<(usize, Heat)>,
    /// Whether every launch with the same facts will get this code.
    pub is_final: bool,
}

impl Plan {
    pub fn for_now(compiled: Arc<Compiled>) -> Self {
        Self { compiled, heat: None, is_final: false }
    }
}

impl State {
    /// The variant for a launch. A family's guards widen, so the first to admit it assumes most.
    fn serving(&self, facts: &Facts) -> Option<usize> {
        let find = |wanted: &dyn Fn(&Facts) -> bool| {
            self.variants.iter().position(|it| it.code().is_some() && wanted(&it.guard))
        };
        find(&|guard| guard == facts).or_else(|| find(&|guard| guard.admit(facts)))
    }
}

impl Variant {
    /// One that is being compiled, or that could not be.
    fn without_code(guard: Facts) -> Self {
        Self { guard, codes: Vec::new(), best: 0, contest: None }
    }

    fn code(&self) -> Option<&Arc<Compiled>> {
        self.codes.get(self.best)?.as_ref()
    }
}

impl Tiers {
    pub fn new(card: &'static Card, name: &str, source: Kernel) -> Self {
        Self { card, name: name.into(), source, stats: Record::new(name), state: Mutex::default() }
    }

    pub fn plan(self: &Arc<Self>, launch: &Launch) -> Result<Plan> {
        let state = &mut *self.state.lock();
        if weftcl_settings::get().tier != Tier::Simple {
            let facts = self.source.facts(launch);
            self.collect_times(state)?;
            self.consider(state, &facts, launch)?;
            if let Some(plan) = self.tuned_plan(state, &facts) {
                return Ok(plan);
            }
        }
        Ok(Plan::for_now(self.general(state)?))
    }

    pub fn general_plan(self: &Arc<Self>) -> Result<Plan> {
        self.general(&mut self.state.lock()).map(Plan::for_now)
    }

    /// The best code so far for a launch, which is not counted.
    pub fn best(self: &Arc<Self>, launch: &Launch) -> Result<Arc<Compiled>> {
        let state = &mut *self.state.lock();
        let tuned = state.serving(&self.source.facts(launch));
        match tuned.and_then(|index| state.variants[index].code()) {
            Some(compiled) => Ok(compiled.clone()),
            None => self.general(state),
        }
    }

    /// Does the compiling that a launch would wait for.
    pub fn prepare(self: &Arc<Self>, launch: &Launch) -> Result<()> {
        let state = &mut *self.state.lock();
        let facts = self.source.facts(launch);
        if weftcl_settings::get().tier != Tier::Simple && state.serving(&facts).is_none() {
            self.consider(state, &facts, launch)?;
        }
        if state.serving(&facts).is_some() { Ok(()) } else { self.general(state).map(drop) }
    }

    /// Whether no better code is to come for a launch.
    pub fn is_settled(&self, launch: &Launch) -> bool {
        let state = self.state.lock();
        let contest = |index: usize| state.variants[index].contest.as_ref();
        let is_open = |it: &Contest| it.has_rivals || !it.race.is_futile();
        match state.serving(&self.source.facts(launch)) {
            Some(index) => !contest(index).is_some_and(is_open),
            None => weftcl_settings::get().tier == Tier::Simple,
        }
    }

    fn general(self: &Arc<Self>, state: &mut State) -> Result<Arc<Compiled>> {
        if let Some(general) = &state.general {
            return Ok(general.clone());
        }
        let compiled =
            self.apart(|this| this.load(this.write(&this.source.general(), 0)?, false, Need::Now))?;
        Ok(state.general.insert(compiled).clone())
    }

    /// Counts a launch, and starts a variant if that is due.
    fn consider(self: &Arc<Self>, state: &mut State, facts: &Facts, launch: &Launch) -> Result<()> {
        let items = launch.range.global_size.into_iter().fold(1, u64::saturating_mul);
        let settings = weftcl_settings::get();
        let eager = settings.tier == Tier::Tuned || settings.gpu_choice.is_some();
        let guard = if state.variants.iter().any(|variant| variant.guard == *facts) {
            None
        } else if state.variants.iter().any(|variant| variant.guard.admit(facts)) {
            state.policy.recurs(facts, items).then(|| facts.clone())
        } else {
            state.policy.unserved(facts, items, eager)
        };
        let Some(guard) = guard else { return Ok(()) };
        // The launch has to wait for some code, so it may as well be the better.
        if eager || (state.general.is_none() && state.variants.is_empty()) {
            let wanted = guard.clone();
            state.variants.push(match self.apart(move |this| this.first_code(wanted, Need::Now)) {
                Ok(variant) => variant,
                Err(error) if eager => return Err(error),
                Err(error) => {
                    log!("{error}");
                    Variant::without_code(guard)
                }
            });
            return Ok(());
        }
        let index = state.variants.len();
        state.variants.push(Variant::without_code(guard.clone()));
        self.in_background(true, move |this| match this.first_code(guard, Need::Later) {
            Ok(variant) => this.state.lock().variants[index] = variant,
            Err(error) => log!("{error}"),
        });
        Ok(())
    }

    /// The variant with its favourite choice, or the one that an earlier process found best.
    fn first_code(&self, guard: Facts, need: Need) -> Result<Variant> {
        let favourite = self.write(&guard, 0)?;
        let (choices, name) = (favourite.choices.max(1), self.key("race", &favourite));
        let imposed = weftcl_settings::get().gpu_choice.map(|choice| choice % choices);
        let winner = imposed.or_else(|| jit::winner(name)).filter(|&choice| choice < choices);
        let best = winner.unwrap_or(0);
        let code = if best == 0 { favourite } else { self.write(&guard, best)? };
        let mut codes = vec![None; choices];
        codes[best] = Some(self.load(code, true, need)?);
        let contest = Contest { race: Race::new(choices), name, has_rivals: false };
        Ok(Variant {
            guard,
            codes,
            best,
            contest: (winner.is_none() && choices > 1).then_some(contest),
        })
    }

    fn tuned_plan(self: &Arc<Self>, state: &mut State, facts: &Facts) -> Option<Plan> {
        let index = state.serving(facts)?;
        let variant = &mut state.variants[index];
        self.referee(index, variant);
        let race = variant.contest.as_mut().map(|contest| &mut contest.race);
        let heat = race.and_then(|race| race.next(rustc_hash::FxBuildHasher.hash_one(facts)));
        let compiled = variant.codes[heat.map_or(variant.best, |heat| heat.entrant)].clone()?;
        let is_final = variant.contest.is_none() && variant.guard == *facts;
        Some(Plan { compiled, heat: heat.map(|heat| (index, heat)), is_final })
    }

    /// Calls in the rivals of a variant that deserves them, and ends its race in time.
    fn referee(self: &Arc<Self>, index: usize, variant: &mut Variant) {
        let Some(Contest { race, name, has_rivals }) = &mut variant.contest else { return };
        variant.best = race.leader();
        if race.is_decided() {
            let (name, best) = (*name, variant.best);
            log!("{} on the GPU: choice {best} wins, of {:?} ns", self.name, race.totals());
            background::submit(false, move || jit::remember_winner(name, best));
            variant.contest = None;
        } else if !*has_rivals && race.is_worthwhile() {
            *has_rivals = true;
            for choice in 1..variant.codes.len() {
                let guard = variant.guard.clone();
                self.in_background(false, move |this| this.add_rival(index, &guard, choice));
            }
        } else if !*has_rivals && race.is_stale() {
            variant.contest = None;
        }
    }

    fn add_rival(&self, index: usize, guard: &Facts, choice: usize) {
        let compiled = self.write(guard, choice).and_then(|it| self.load(it, true, Need::Later));
        let compiled = compiled.inspect_err(|error| log!("{error}")).ok();
        let variant = &mut self.state.lock().variants[index];
        if let Some(contest) = &mut variant.contest {
            contest.race.enter(choice, compiled.is_some());
            variant.codes[choice] = compiled;
        }
    }

    pub fn await_time(&self, heat: (usize, Heat), watch: Arc<Stopwatch>) {
        self.state.lock().timed.push_back((heat, watch));
    }

    fn collect_times(&self, state: &mut State) -> Result<()> {
        while let Some(((index, heat), watch)) = state.timed.front()
            && let Some(nanoseconds) = watch.nanoseconds()?
        {
            if let Some(contest) = &mut state.variants[*index].contest {
                contest.race.finish(*heat, nanoseconds);
            }
            state.timed.pop_front();
        }
        Ok(())
    }

    /// Runs a task, unless the kernel has been released by then.
    fn in_background(self: &Arc<Self>, urgent: bool, task: impl FnOnce(&Self) + Send + 'static) {
        let this = Arc::downgrade(self);
        background::submit_among(COMPILERS, urgent, move || {
            if let Some(this) = this.upgrade() {
                task(&this);
            }
        });
    }
}
