//! The policy against simulated applications. Code is the job that made it.

use super::*;

const MS: u64 = 1_000_000;

struct Application {
    policy: Policy<Job>,
    compiled: Vec<Job>,
    /// The time of a launch with each choice, if the last word is assumed. It doubles if not.
    times: Vec<u64>,
    compiler_works: bool,
    allowance: Allowance,
}

impl Application {
    fn new(times: &[u64], cached: Vec<Standing>) -> Self {
        let policy = Policy::new(1, 20 * MS, cached);
        let (times, allowance) = (times.to_vec(), Allowance::new());
        Self { policy, compiled: Vec::new(), times, compiler_works: true, allowance }
    }

    /// The first word is the shape.
    fn launch(&mut self, words: [u64; 3]) -> Option<Job> {
        let facts = Facts { words: words[..].into(), extent: [10, 0, 0] };
        let mut load = |standing: &Standing| {
            let (guard, choice) = (standing.guard.clone(), standing.best?);
            (choice < 9).then_some(Job { guard, choice, reason: Reason::Family })
        };
        let (code, ticket) = self.policy.choose(facts.clone(), &mut load);
        assert!(code.as_ref().is_none_or(|code| code.guard.holds(&facts)));
        let time = |code: &Job| self.times[code.choice] << u8::from(code.guard.words[2].is_none());
        let nanoseconds = code.as_ref().map_or(5 * MS, time);
        let sample = Sample { nanoseconds, items: 1024, first: true, left: 0 };
        if let (Some(job), _) = self.policy.record(&ticket, sample, 0, &self.allowance) {
            self.compiled.push(job.clone());
            let made = self.compiler_works.then(|| (job.clone(), self.times.len()));
            self.policy.finish(job, made);
        }
        code
    }

    /// Returns how many launches ran on the simple form.
    fn repeat(&mut self, count: u64, words: impl Fn(u64) -> [u64; 3]) -> usize {
        (0..count).filter(|&turn| self.launch(words(turn)).is_none()).count()
    }

    fn guards(&self) -> Vec<&[Option<u64>]> {
        self.compiled.iter().map(|job| &job.guard.words[..]).collect()
    }
}

#[test]
fn a_kernel_is_compiled_once_it_has_earned_it_for_the_facts_that_held() {
    let mut app = Application::new(&[MS], vec![]);
    assert_eq!(app.repeat(1000, |turn| [1, 7, turn]), 4);
    assert_eq!(app.guards(), [[Some(1), Some(7), None]]);
}

#[test]
fn a_value_that_changes_late_is_dropped() {
    let mut app = Application::new(&[MS], vec![]);
    assert_eq!(app.repeat(1000, |turn| [1, 7, turn.max(100)]), 8);
    assert_eq!(app.guards(), [[Some(1), Some(7), Some(100)], [Some(1), Some(7), None]]);
}

#[test]
fn values_that_come_back_get_their_own_code() {
    let mut app = Application::new(&[MS], vec![]);
    app.repeat(1000, |turn| [1, 7, turn % 5]);
    assert_eq!(app.compiled.len(), 6);
    for value in 0..5 {
        assert_eq!(app.launch([1, 7, value]).unwrap().guard.words[2], Some(value));
    }
}

#[test]
fn general_code_stays_where_it_won_in_an_earlier_process() {
    let standing = |last, best| {
        let guard = Guard { words: vec![Some(1), Some(2), last], extent: [10, 0, 0] };
        Standing { guard, best, tried: 1, choices: 1 }
    };
    let mut app = Application::new(&[MS], vec![standing(None, Some(0)), standing(Some(3), None)]);
    assert_eq!((app.repeat(100, |_| [1, 2, 3]), app.compiled.len()), (0, 0));
}

#[test]
fn speculation_waits_until_its_debt_is_repaid_but_first_code_does_not() {
    let mut app = Application::new(&[MS, MS], vec![]);
    app.allowance.spend(1000 * MS);
    assert_eq!((app.repeat(1000, |_| [1, 2, 3]), app.compiled.len()), (4, 1));
    app.repeat(2000, |_| [1, 2, 3]);
    assert_eq!(app.compiled.len(), 2);
}

#[test]
fn compiling_ends_whatever_the_arguments_do() {
    let mut app = Application::new(&[MS], vec![]);
    let words = |turn| [turn / 300, turn / 100, turn / 70];
    app.repeat(20_000, words);
    let compiled = app.compiled.len();
    assert!(compiled <= 3 * (MOST_FAMILIES + 1) + MOST_PROFILE_VARIANTS as usize);
    assert_eq!(app.repeat(20_000, |turn| words(turn + 20_000)), 0);
    assert_eq!(app.compiled.len(), compiled);
}

#[test]
fn the_fastest_choice_is_kept_and_the_search_stops() {
    let mut app = Application::new(&[2 * MS, 3 * MS, MS, MS * 11 / 10], vec![]);
    app.repeat(200, |_| [1, 2, 3]);
    assert_eq!(Vec::from_iter(app.compiled.iter().map(|job| job.choice)), [0, 1, 2, 3]);
    assert!((0..50).all(|_| app.launch([1, 2, 3]).unwrap().choice == 2));
}

#[test]
fn a_cached_winner_serves_the_first_launch_and_a_lost_one_is_compiled_again() {
    let standing = |shape, best| {
        let guard = Guard { words: vec![Some(shape), Some(2), Some(3)], extent: [10, 0, 0] };
        Standing { guard, best: Some(best), tried: 2, choices: 2 }
    };
    let mut app = Application::new(&[MS, MS], vec![standing(1, 1), standing(2, 9)]);
    assert_eq!((app.repeat(100, |_| [1, 2, 3]), app.compiled.len()), (0, 0));
    assert_eq!(app.launch([1, 2, 3]).unwrap().choice, 1);
    assert_eq!(app.repeat(10, |_| [2, 2, 3]), 4);
}

#[test]
fn a_value_that_differed_in_an_earlier_process_is_not_assumed() {
    let guard = Guard { words: vec![Some(1), Some(2), Some(3)], extent: [10, 0, 0] };
    let mut app =
        Application::new(&[MS], vec![Standing { guard, best: Some(0), tried: 1, choices: 1 }]);
    app.repeat(5, |_| [1, 2, 4]);
    assert_eq!(app.guards(), [[Some(1), Some(2), None]]);
}

#[test]
fn a_kernel_that_fails_to_compile_is_tried_once_more_in_general() {
    let mut app = Application { compiler_works: false, ..Application::new(&[MS], vec![]) };
    assert_eq!(app.repeat(100, |_| [1, 2, 3]), 100);
    assert_eq!(app.guards(), [[Some(1), Some(2), Some(3)], [None; 3]]);
}
