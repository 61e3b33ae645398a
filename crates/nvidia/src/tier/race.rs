//! Finds the fastest of several ways to compile a kernel, on the application's own launches.
//!
//! Times are compared only between launches with the same facts, which run on one *track*. In case
//! no facts ever come back, all launches after the first few tracks share a last one.
//!
//! A time can only be too long: the host may stall between its clock and its launch, all the more
//! while it compiles the rivals. So the shortest counts, and all run again once that work is over.

const TRACKS: usize = 12;
/// How often each entrant runs on each track while others are still to come, and after that.
const LAPS: u32 = 3;
const FINAL_LAPS: u32 = 3;
/// The host is not taken to stall for longer than this.
const STALL_NS: u64 = 20_000_000;
/// Launches shorter than this are mostly overhead, which no code changes.
const WORTHWHILE_NS: u64 = 10_000;
/// An entrant that takes this many times the best time of a track runs there no more, unless a stall
/// could explain it.
const HOPELESS: u64 = 2;
/// A later choice must take less than this share of the leader's time.
const MARGIN: f64 = 0.985;
/// The race ends after this many launches that had nothing to add.
const PATIENCE: u32 = 2048;

/// One timed launch.
#[derive(Clone, Copy, Debug)]
pub struct Heat {
    track: usize,
    pub entrant: usize,
}

#[derive(Clone, Copy, Default)]
struct Score {
    started: u32,
    /// How many of those were started before all entrants were known.
    early: u32,
    finished: u32,
    best_ns: Option<u64>,
}

pub struct Race {
    /// Whether each entrant has its code; `None` while that is not known.
    ready: Vec<Option<bool>>,
    tracks: Vec<(u64, Vec<Score>)>,
    leader: usize,
    idle: u32,
}

impl Race {
    /// The first entrant is ready.
    pub fn new(entrants: usize) -> Self {
        let ready = (0..entrants).map(|entrant| (entrant == 0).then_some(true)).collect();
        Self { ready, tracks: Vec::new(), leader: 0, idle: 0 }
    }

    pub fn leader(&self) -> usize {
        self.leader
    }

    /// Says whether an entrant could be compiled.
    pub fn enter(&mut self, entrant: usize, compiled: bool) {
        (self.ready[entrant], self.idle) = (Some(compiled), 0);
        let scores = self.tracks.iter_mut().flat_map(|(_, scores)| scores);
        scores.for_each(|score| score.early = score.started);
    }

    /// Whether the kernel has come back often enough, and runs long enough, to compile the others.
    pub fn is_worthwhile(&self) -> bool {
        let firsts = || self.tracks.iter().map(|(_, scores)| scores[0]);
        firsts().map(|score| score.finished).sum::<u32>() >= 2
            && firsts().any(|score| score.best_ns >= Some(WORTHWHILE_NS))
    }

    /// Whether all the launches that have been timed are too short for that.
    pub fn is_futile(&self) -> bool {
        let short = |score: Score| score.best_ns.is_some_and(|ns| ns < WORTHWHILE_NS);
        !self.tracks.is_empty() && self.tracks.iter().all(|(_, scores)| short(scores[0]))
    }

    /// What to time on a launch whose facts have this hash, if anything.
    pub fn next(&mut self, facts: u64) -> Option<Heat> {
        let found = self.tracks.iter().position(|track| track.0 == facts);
        let track = found.unwrap_or(self.tracks.len().min(TRACKS));
        if track == self.tracks.len() {
            self.tracks.push((facts, vec![Score::default(); self.ready.len()]));
        }
        let scores = &self.tracks[track].1;
        let due = self.entrants().filter(|&entrant| self.wants_more(scores, entrant));
        let Some(entrant) =
            due.min_by_key(|&entrant| scores[entrant].started - scores[entrant].early)
        else {
            self.idle = self.idle.saturating_add(1);
            return None;
        };
        self.tracks[track].1[entrant].started += 1;
        self.idle = 0;
        Some(Heat { track, entrant })
    }

    pub fn finish(&mut self, heat: Heat, nanoseconds: u64) {
        let score = &mut self.tracks[heat.track].1[heat.entrant];
        score.finished += 1;
        score.best_ns = Some(score.best_ns.map_or(nanoseconds, |best| best.min(nanoseconds)));
        let totals = self.totals();
        let better = |a: (usize, u64), b: (usize, u64)| {
            if (b.1 as f64) < a.1 as f64 * MARGIN { b } else { a }
        };
        if let Some((leader, _)) = totals.into_iter().reduce(better) {
            self.leader = leader;
        }
    }

    /// Each entrant's time over the tracks that all have run. Empty if there is none.
    pub fn totals(&self) -> Vec<(usize, u64)> {
        let complete = |scores: &[Score]| self.entrants().all(|it| scores[it].best_ns.is_some());
        let mut tracks: Vec<_> =
            self.tracks.iter().enumerate().filter(|(_, track)| complete(&track.1)).collect();
        tracks.pop_if(|(index, _)| *index == TRACKS).inspect(|&shared| {
            tracks.extend(tracks.is_empty().then_some(shared));
        });
        let total = |entrant: usize| {
            let times = tracks.iter().map(|(_, track)| track.1[entrant].best_ns);
            times.reduce(|sum, ns| Some(sum? + ns?))?.map(|ns| (entrant, ns))
        };
        self.entrants().filter_map(total).collect()
    }

    /// Whether every entrant has had its turn.
    pub fn is_decided(&self) -> bool {
        let settled = |scores: &[Score], entrant: usize| {
            !self.wants_more(scores, entrant) && scores[entrant].finished == scores[entrant].started
        };
        let all_run =
            || self.tracks.iter().all(|track| self.entrants().all(|it| settled(&track.1, it)));
        self.is_complete() && (self.is_stale() || all_run())
    }

    pub fn is_stale(&self) -> bool {
        self.idle >= PATIENCE
    }

    fn entrants(&self) -> impl Iterator<Item = usize> {
        (0..self.ready.len()).filter(|&entrant| self.ready[entrant] == Some(true))
    }

    fn is_complete(&self) -> bool {
        self.ready.iter().all(Option::is_some)
    }

    fn wants_more(&self, scores: &[Score], entrant: usize) -> bool {
        let (score, best) = (scores[entrant], scores.iter().filter_map(|it| it.best_ns).min());
        let excess =
            score.best_ns.zip(best).map_or(0, |(own, best)| own.saturating_sub(HOPELESS * best));
        match self.is_complete() {
            true => score.started < score.early + FINAL_LAPS && excess <= STALL_NS,
            false => score.started < LAPS && excess <= 4 * WORTHWHILE_NS,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a race of four, of which the last does not compile. Returns the winner, and how many
    /// launches were timed.
    fn run(facts: fn(u64) -> u64, time: fn(u64, usize) -> u64) -> (usize, usize) {
        let (mut race, mut timed) = (Race::new(4), 0);
        for launch in 0..100_000 {
            if let Some(heat) = race.next(facts(launch)) {
                race.finish(heat, time(facts(launch), heat.entrant));
                timed += 1;
            }
            if launch == 50 {
                assert!(race.is_worthwhile() && !race.is_decided());
                (1..4).for_each(|entrant| race.enter(entrant, entrant < 3));
            }
            if race.is_decided() {
                return (race.leader(), timed);
            }
        }
        panic!("the race never ended");
    }

    #[test]
    fn the_fastest_wins_and_the_hopeless_run_once() {
        assert_eq!(run(|_| 0, |_, entrant| [90_000, 90_000_000, 70_000][entrant]), (2, 10));
        assert_eq!(run(|_| 0, |_, entrant| [90_000, 89_500, 95_000][entrant]), (0, 12));
    }

    #[test]
    fn stalls_while_rivals_compile_do_not_decide() {
        let mut race = Race::new(3);
        for launch in 0..100 {
            if launch == 10 || launch == 20 {
                race.enter(launch / 10, true);
            }
            if let Some(heat) = race.next(0) {
                let stall = if launch < 22 && heat.entrant == 1 { 3_000_000 } else { 0 };
                race.finish(heat, [900_000, 200_000, 700_000][heat.entrant] + stall);
            }
        }
        assert!(race.is_decided() && race.leader() == 1);
    }

    #[test]
    fn launches_are_compared_with_their_like() {
        let time = |facts, entrant: usize| (facts * facts + 1) * [50_000, 45_000, 55_000][entrant];
        assert_eq!(run(|launch| launch % 3, time).0, 1);
        assert_eq!(run(|launch| launch % 40, time).0, 1);
    }

    #[test]
    fn a_race_ends_though_no_facts_come_back() {
        assert_eq!(run(|launch| launch, |_, entrant| [50_000, 60_000, 30_000][entrant]).0, 2);
    }
}
