//! Decides which variant of a kernel runs a launch, and what to compile next. It does no I/O.
//!
//! Nothing is compiled until the launches that it would serve have used about as much time as
//! compiling takes, so compiling never costs much more than it could save. There are three reasons:
//!
//! 1. Launches have no tuned code. Those of one shape form a *family*, whose guard keeps the facts
//!    that have never changed. Guards only widen and families are few, so this ends.
//! 2. Launches with the same facts, a *profile*, keep coming back to code that assumes fewer. They
//!    get a variant of their own, up to a limit, which must first beat the code that they had.
//! 3. A variant has other choices. Each is compiled in turn, and duels with the best so far.
//!
//! The last two are speculation, and also need the [`Allowance`].

use super::allowance::Allowance;
use super::duel::{Duel, Side};
use super::facts::{Facts, Guard};

/// Further shapes share one last family.
const MOST_FAMILIES: usize = 8;
/// After this many variants a family stops assuming values, and the last family anything at all.
const MOST_GUESSES: u32 = 2;
const MOST_PROFILES: usize = 64;
const MOST_PROFILE_VARIANTS: u32 = 24;
/// A profile has come back if it has been launched this often.
const RECURRING: u32 = 3;
/// Launches shorter than this are mostly overhead, which better code would not change.
const WORTH_TUNING_NS: u64 = 3_000;

/// Something to compile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    pub guard: Guard,
    pub choice: usize,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Family,
    /// To replace, for one profile, the variant with this index.
    Profile(usize),
    /// To challenge the variant with this index.
    Choice(usize),
}

/// How far the search among a variant's choices has come. This is what the cache remembers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub guard: Guard,
    /// `None` if no choice has beaten the code of a more general variant.
    pub best: Option<usize>,
    /// The choices below this have been timed.
    pub tried: usize,
    pub choices: usize,
}

struct Variant<C> {
    standing: Standing,
    /// `None` while it is only in the cache.
    code: Option<C>,
    /// The code of choice `standing.tried`, and then of the one after it.
    challengers: Vec<C>,
    duel: Duel,
    earned_ns: u64,
}

struct Family {
    shape: Vec<u64>,
    guard: Guard,
    guesses: u32,
    earned_ns: u64,
}

struct Profile {
    hash: u64,
    facts: Facts,
    family: usize,
    variant: Option<usize>,
    /// Whether there is nothing to gain by assuming more than `variant` does.
    exact: bool,
    launches: u32,
    earned_ns: u64,
    item_ns: Option<f32>,
}

/// The answer for one slice of a launch, to be handed back with its time.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    profile: usize,
    hash: u64,
    variant: Option<usize>,
    /// The choice that is on trial, the kind of work, and who runs it.
    duel: Option<(usize, u64, Side)>,
    /// The time of one work-item when this profile last ran on this variant.
    pub item_ns: Option<f32>,
    pub may_improve: bool,
    /// Whether this is a turn in a duel that a short slice would serve.
    pub is_brief: bool,
}

impl Ticket {
    pub fn is_trial(&self) -> bool {
        self.duel.is_some()
    }
}

/// One timed slice of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// Summed over the threads.
    pub nanoseconds: u64,
    pub items: u64,
    pub first: bool,
    /// The work-items that the launch has still to run.
    pub left: u64,
}

impl Sample {
    pub fn item_ns(&self) -> f32 {
        self.nanoseconds as f32 / self.items as f32
    }

    /// What the rest of the launch is likely to take. The first slice is too short to tell.
    pub fn ahead_ns(&self) -> u64 {
        if self.nanoseconds < 200_000 { 0 } else { (self.item_ns() * self.left as f32) as u64 }
    }
}

/// The end of a duel, and the holder's time over the challenger's.
pub struct Verdict {
    pub standing: Standing,
    pub ratio: f32,
}

/// `C` is a handle to code.
pub struct Policy<C> {
    shape_len: usize,
    variants: Vec<Variant<C>>,
    families: Vec<Family>,
    profiles: Vec<Profile>,
    latest: usize,
    profile_variants: u32,
    /// The estimated time of one compilation, and then the measured one.
    pub compile_ns: u64,
    /// Whether a job is out for a family, and whether one is for another reason.
    awaits_family: bool,
    awaits_speculation: bool,
    /// How many jobs for families have failed.
    failures: u32,
}

impl<C: Clone> Policy<C> {
    pub fn new(shape_len: usize, compile_ns: u64, cached: Vec<Standing>) -> Self {
        Self {
            shape_len,
            variants: cached.into_iter().map(|standing| Variant::new(standing, None)).collect(),
            families: Vec::new(),
            profiles: Vec::new(),
            latest: 0,
            profile_variants: 0,
            compile_ns,
            awaits_family: false,
            awaits_speculation: false,
            failures: 0,
        }
    }

    /// Chooses tuned code, if any fits. `load` fetches a variant from the cache.
    #[inline]
    pub fn choose(
        &mut self,
        facts: Facts,
        load: &mut dyn FnMut(&Standing) -> Option<C>,
    ) -> (Option<C>, Ticket) {
        if self.profiles.get(self.latest).is_none_or(|profile| profile.facts != facts) {
            self.latest = self.find_profile(facts);
        }
        if self.profiles[self.latest].variant.is_none() {
            self.match_variant(self.latest, load);
        }
        let Profile { hash, variant, item_ns, launches, ref facts, .. } =
            self.profiles[self.latest];
        let may_improve = !self.has_given_up();
        let (profile, duel, is_brief) = (self.latest, None, false);
        let mut ticket = Ticket { profile, hash, variant, duel, item_ns, may_improve, is_brief };
        let Some(variant) = variant.map(|index| &mut self.variants[index]) else {
            return (None, ticket);
        };
        ticket.may_improve &= variant.standing.tried < variant.standing.choices;
        let Some(challenger) = variant.challengers.first() else {
            return (variant.code.clone(), ticket);
        };
        // If the arguments never repeat, launches of one size are as alike as any will be.
        let [x, y, z] = facts.extent;
        let kind =
            if launches >= RECURRING { hash } else { u32::from_le_bytes([x, y, z, 0]).into() };
        let side = variant.duel.turn(kind);
        ticket.duel = Some((variant.standing.tried, kind, side));
        ticket.is_brief = variant.duel.is_brief();
        (if side == Side::Holder { variant.code.clone() } else { Some(challenger.clone()) }, ticket)
    }

    fn find_profile(&mut self, facts: Facts) -> usize {
        let hash = facts.hash_code();
        if let Some(index) = self.profiles.iter().position(|p| p.hash == hash && p.facts == facts) {
            return index;
        }
        let family = self.join_family(&facts);
        let (variant, exact, launches, earned_ns, item_ns) = (None, false, 0, 0, None);
        let new = Profile { hash, facts, family, variant, exact, launches, earned_ns, item_ns };
        if self.profiles.len() < MOST_PROFILES {
            self.profiles.push(new);
            return self.profiles.len() - 1;
        }
        // The less used of two at random: no cycle of launches can keep evicting the next one due.
        let candidates = [32, 48].map(|shift| (hash >> shift) as usize % MOST_PROFILES);
        let victim = candidates.into_iter().min_by_key(|&at| self.profiles[at].launches);
        let victim = victim.unwrap_or(0);
        self.profiles[victim] = new;
        victim
    }

    fn join_family(&mut self, facts: &Facts) -> usize {
        let shape = &facts.words[..self.shape_len];
        let own = self.families.iter().position(|family| family.shape == shape);
        let index = own.unwrap_or(self.families.len().min(MOST_FAMILIES));
        match self.families.get_mut(index) {
            Some(family) => family.guard.widen(facts),
            None => {
                let (shape, mut guard) = (shape.to_vec(), Guard::exactly(facts));
                // A value that was different in an earlier process is not stable either.
                for known in self.variants.iter().map(|each| &each.standing.guard.words) {
                    if known.starts_with(&guard.words[..self.shape_len]) {
                        let pairs = guard.words.iter_mut().zip(known);
                        pairs.filter(|(own, other)| own != other).for_each(|(own, _)| *own = None);
                    }
                }
                self.families.push(Family { shape, guard, guesses: 0, earned_ns: 0 });
            }
        }
        index
    }

    fn match_variant(&mut self, profile: usize, load: &mut dyn FnMut(&Standing) -> Option<C>) {
        let profile = &mut self.profiles[profile];
        loop {
            let usable = self.variants.iter_mut().enumerate().filter(|(_, variant)| {
                variant.standing.choices > 0 && variant.standing.guard.holds(&profile.facts)
            });
            let fits = usable.map(|(at, each)| (each.standing.guard.fit(&profile.facts), at, each));
            let Some((fit, index, best)) = fits.max_by_key(|each| each.0) else { return };
            if best.code.is_none() {
                best.code = load(&best.standing);
            }
            if best.code.is_some() {
                profile.variant = Some(index);
                profile.exact |= fit > profile.facts.words.len();
                return;
            }
            // Either the cache has lost it, or an earlier process found it no better than general code.
            let Standing { best: winner, tried, choices, .. } = &mut best.standing;
            profile.exact |= winner.is_none() && tried == choices;
            *choices = 0;
        }
    }

    /// Takes note of a slice. `credit_ns` is time that the kernel used before it had a policy.
    #[inline]
    pub fn record(
        &mut self,
        ticket: &Ticket,
        sample: Sample,
        credit_ns: u64,
        allowance: &Allowance,
    ) -> (Option<Job>, Option<Verdict>) {
        let profile = &mut self.profiles[ticket.profile];
        if profile.hash != ticket.hash {
            return (None, None);
        }
        profile.launches = profile.launches.saturating_add(sample.first.into());
        if profile.variant == ticket.variant {
            profile.item_ns = Some(sample.item_ns());
        }
        let Some(index) = ticket.variant else {
            let family = &mut self.families[profile.family];
            family.earned_ns += sample.nanoseconds + credit_ns;
            let due = family.earned_ns.saturating_add(sample.ahead_ns()) >= self.compile_ns;
            // If tuned code came while this slice ran, it will do.
            let wanted = due && !self.awaits_family && !self.is_served(ticket);
            return (wanted.then(|| self.family_job(ticket, true)).flatten(), None);
        };
        let verdict = self.variants[index].judge(ticket, sample);
        if sample.nanoseconds < WORTH_TUNING_NS {
            return (None, verdict);
        }
        profile.earned_ns += sample.nanoseconds;
        self.variants[index].earned_ns += sample.nanoseconds;
        if !allowance.earn(sample.nanoseconds) || self.awaits_speculation || self.failures > 0 {
            return (None, verdict);
        }
        let job = self.profile_job(ticket.profile, index).or_else(|| self.choice_job(index));
        self.awaits_speculation = job.is_some();
        (job, verdict)
    }

    fn is_served(&self, ticket: &Ticket) -> bool {
        let facts = &self.profiles[ticket.profile].facts;
        self.variants.iter().any(|each| each.code.is_some() && each.standing.guard.holds(facts))
    }

    /// The job that gives this ticket's launch tuned code. Unless `watched`, its values have had
    /// no time to prove stable.
    pub fn family_job(&mut self, ticket: &Ticket, watched: bool) -> Option<Job> {
        if self.has_given_up() {
            return None;
        }
        let index = self.profiles[ticket.profile].family;
        let family = &mut self.families[index];
        let mut guard = family.guard.clone();
        let out_of_guesses = family.guesses >= MOST_GUESSES;
        if self.failures > 0 || out_of_guesses && index == MOST_FAMILIES {
            guard.words.fill(None);
        } else if out_of_guesses || !watched {
            guard.words[self.shape_len..].fill(None);
        }
        (family.guesses, family.earned_ns) = (family.guesses + 1, 0);
        self.awaits_family = true;
        Some(Job { guard, choice: 0, reason: Reason::Family })
    }

    fn profile_job(&mut self, index: usize, variant: usize) -> Option<Job> {
        let profile = &mut self.profiles[index];
        let price = self.compile_ns * u64::from(8 + self.profile_variants) / 16;
        let due = !profile.exact && profile.launches >= RECURRING && profile.earned_ns >= price;
        (due && self.profile_variants < MOST_PROFILE_VARIANTS).then(|| {
            self.profile_variants += 1;
            Job {
                guard: Guard::exactly(&profile.facts),
                choice: 0,
                reason: Reason::Profile(variant),
            }
        })
    }

    fn choice_job(&mut self, index: usize) -> Option<Job> {
        let variant = &mut self.variants[index];
        let choice = variant.standing.tried + variant.challengers.len();
        let wanted = choice < variant.standing.choices && variant.challengers.len() < 2;
        (wanted && variant.earned_ns >= self.compile_ns).then(|| {
            variant.earned_ns -= self.compile_ns;
            Job { guard: variant.standing.guard.clone(), choice, reason: Reason::Choice(index) }
        })
    }

    /// Takes a job's code and its number of choices. Returns a standing to remember.
    pub fn finish(&mut self, job: Job, made: Option<(C, usize)>) -> Option<Standing> {
        match job.reason {
            Reason::Family => self.awaits_family = false,
            Reason::Profile(_) | Reason::Choice(_) => self.awaits_speculation = false,
        }
        match (job.reason, made) {
            (Reason::Choice(index), Some((code, _))) => self.variants[index].challengers.push(code),
            (Reason::Choice(index), None) => self.variants[index].standing.choices = job.choice,
            (Reason::Profile(_), None) => self.profile_variants = MOST_PROFILE_VARIANTS,
            (Reason::Family, None) => self.failures += 1,
            (reason, Some((code, choices))) => {
                let (guard, choices) = (job.guard, choices.max(1));
                let standing = Standing { guard, best: Some(0), tried: 1, choices };
                let mut variant = Variant::new(standing, Some(code));
                if let Reason::Profile(general) = reason {
                    (variant.standing.best, variant.standing.tried) = (None, 0);
                    let holder = self.variants[general].code.clone();
                    variant.challengers.extend(std::mem::replace(&mut variant.code, holder));
                }
                let standing = variant.standing.clone();
                let served = self.profiles.iter_mut().filter(|p| standing.guard.holds(&p.facts));
                served.for_each(|profile| (profile.variant, profile.item_ns) = (None, None));
                self.variants.push(variant);
                return standing.best.is_some().then_some(standing);
            }
        }
        None
    }

    /// Forgets the jobs that are out, which will never come back.
    pub fn forget_jobs(&mut self) {
        (self.awaits_family, self.awaits_speculation) = (false, false);
    }

    /// Whether code for a family is on its way.
    pub fn is_waiting(&self) -> bool {
        self.awaits_family
    }

    /// Both specialised and general code have failed to compile.
    fn has_given_up(&self) -> bool {
        self.failures >= 2
    }
}

impl<C> Variant<C> {
    fn new(standing: Standing, code: Option<C>) -> Self {
        Self { standing, code, challengers: Vec::new(), duel: Duel::default(), earned_ns: 0 }
    }

    #[inline]
    fn judge(&mut self, ticket: &Ticket, sample: Sample) -> Option<Verdict> {
        let (choice, kind, side) = ticket.duel.filter(|duel| duel.0 == self.standing.tried)?;
        let (winner, ratio) = self.duel.record(kind, side, sample.nanoseconds, sample.items)?;
        let challenger = self.challengers.remove(0);
        if winner == Side::Challenger {
            (self.code, self.standing.best) = (Some(challenger), Some(choice));
        }
        (self.standing.tried, self.duel) = (choice + 1, Duel::default());
        Some(Verdict { standing: self.standing.clone(), ratio })
    }
}

#[cfg(test)]
#[path = "policy_tests.rs"]
mod tests;
