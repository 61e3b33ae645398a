//! Which facts deserve code of their own, and when.
//!
//! Launches of one shape are a *family*, whose guard keeps the facts that have never changed. It only
//! widens, so a family compiles a bounded number of times. Exact facts that keep coming back earn
//! their own code too, up to a limit.

use weftcl_ptx::Facts;

const MOST_FAMILIES: usize = 16;
const MOST_EXACT: usize = 8;
/// How many sets of exact facts are watched for coming back.
const WATCHED: usize = 8;
/// Heat is counted in work-items. A launch is worth at least this many, for they may be long.
const LAUNCH_HEAT: u64 = 1 << 16;
/// The heat at which a family is compiled, and at which exact facts are.
const HOT: u64 = 1 << 20;
const RECURRING: u64 = 1 << 26;
/// However large, exact facts must come this many times.
const RECURRENCES: u64 = 8;

#[derive(Default)]
pub struct Policy {
    families: Vec<(Facts, u64)>,
    /// The latest first.
    watched: Vec<(Facts, u64)>,
    exact: usize,
}

impl Policy {
    /// Counts a launch that no tuned code admits. Returns the guard to compile, if it is time.
    pub fn unserved(&mut self, facts: &Facts, items: u64, eager: bool) -> Option<Facts> {
        let found = self.families.iter().position(|(guard, _)| guard.shape() == facts.shape());
        let index = found.unwrap_or(self.families.len());
        if index == MOST_FAMILIES {
            return None;
        }
        self.families.extend(found.is_none().then(|| (facts.clone(), 0)));
        let (guard, heat) = &mut self.families[index];
        // This way round, the typical size is the latest.
        let earlier = std::mem::replace(guard, facts.clone());
        guard.widen(&earlier);
        *heat = heat.saturating_add(items.max(LAUNCH_HEAT));
        (eager || *heat >= HOT).then(|| {
            *heat = 0;
            guard.clone()
        })
    }

    /// Counts a launch whose code assumes less than it could. Returns whether it has earned its own.
    pub fn recurs(&mut self, facts: &Facts, items: u64) -> bool {
        if self.exact == MOST_EXACT {
            return false;
        }
        let found = self.watched.iter().position(|(each, _)| each == facts);
        let (facts, heat) = found.map_or_else(|| (facts.clone(), 0), |at| self.watched.remove(at));
        let heat = heat + items.clamp(LAUNCH_HEAT, RECURRING / RECURRENCES);
        if heat >= RECURRING {
            self.exact += 1;
            return true;
        }
        self.watched.truncate(WATCHED - 1);
        self.watched.insert(0, (facts, heat));
        false
    }
}
