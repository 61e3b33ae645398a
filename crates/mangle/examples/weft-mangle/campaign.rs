//! The search: changes inputs, keeps those that do something new, and reduces findings.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use weftcl_fuzz::rng::Rng;

use crate::Options;
use crate::mutate::Mutator;
use crate::targets::Target;
use crate::tree::Tree;
use crate::worker::{Answer, Verdict, Worker};

/// Larger inputs are tried, and not changed further.
const KEPT_BYTES: usize = 24 << 10;
const REDUCTION_TIME: Duration = Duration::from_secs(15);
/// An input is passed over in proportion to the time that it takes beyond this.
const FAIR_TIME: Duration = Duration::from_millis(8);

pub fn replay(target: &'static Target, files: &[PathBuf]) -> io::Result<bool> {
    let (mut worker, mut all_well) = (Worker::new(target, true)?, true);
    for file in files {
        let verdict = worker.ask(&std::fs::read(file)?, true)?.verdict;
        all_well &= finding(&verdict).is_none();
        match verdict {
            Verdict::Accepted => println!("{}: accepted", file.display()),
            Verdict::Refused(why) => println!("{}: refused: {why}", file.display()),
            Verdict::Panicked(how) | Verdict::Died(how) => println!("{}: {how}", file.display()),
        }
    }
    Ok(all_well)
}

/// What two findings with one cause are likely to share, and the whole sentence.
fn finding(verdict: &Verdict) -> Option<(String, &str)> {
    match verdict {
        Verdict::Panicked(how) => {
            let (place, text) = how.split_once(": ").unwrap_or_default();
            Some((format!("{place} {}", gist(text)), how))
        }
        Verdict::Died(how) => Some((how.clone(), how)),
        Verdict::Accepted | Verdict::Refused(_) => None,
    }
}

/// The first words of a sentence that are plain, and so are not from the input.
fn gist(sentence: &str) -> String {
    let is_plain = |word: &&str| word.bytes().all(|byte| byte.is_ascii_lowercase());
    let line = sentence.split(" | ").next().unwrap_or_default();
    line.split(' ').filter(is_plain).take(6).collect()
}

/// An input to make others from.
struct Kept {
    input: Vec<u8>,
    took: Duration,
    is_accepted: bool,
}

#[derive(Default)]
struct Campaign {
    corpus: Vec<Kept>,
    edges: FxHashSet<u32>,
    refusals: FxHashSet<String>,
    /// How often each was met.
    findings: BTreeMap<String, u64>,
    tried: u64,
    accepted: u64,
}

pub fn run(target: &'static Target, options: &Options) -> io::Result<bool> {
    let tree = Tree::read(options.tree.as_deref())?;
    let seeds = (target.seeds)(&tree);
    let mutator = Mutator::new(&tree, &seeds);
    let (mut worker, mut campaign) = (Worker::new(target, false)?, Campaign::default());
    let (mut rng, start) = (Rng::new(options.seed, 0), Instant::now());
    let seconds = options.seconds.or(options.cases.is_none().then_some(10));
    let mut untried: Vec<_> = seeds.iter().collect();
    while options.cases.is_none_or(|cases| campaign.tried < cases)
        && seconds.is_none_or(|seconds| start.elapsed().as_secs() < seconds)
    {
        let is_seed = !untried.is_empty() && (campaign.corpus.is_empty() || rng.percent(10));
        let mut input = match is_seed {
            true => untried.swap_remove(rng.below(untried.len() as u64) as usize).clone(),
            false => campaign.pick(&mut rng, seconds.is_some()).to_vec(),
        };
        for _ in 0..if is_seed { 0 } else { rng.pick(&[1, 1, 1, 1, 2, 2, 3, 6]) } {
            (target.mutate)(&mutator, &mut input, &mut rng);
        }
        let began = Instant::now();
        let mut answer = worker.ask(&input, false)?;
        let took = began.elapsed();
        let (is_accepted, is_new) =
            (matches!(answer.verdict, Verdict::Accepted), campaign.note(&answer));
        let thorough = is_accepted && is_new;
        if thorough {
            answer = worker.ask(&input, true)?;
            campaign.edges.extend(&answer.edges);
        }
        if let Some((kind, sentence)) = finding(&answer.verdict) {
            let count = campaign.findings.entry(kind.clone()).or_default();
            *count += 1;
            // Deaths in one stage may have many causes.
            if *count == 1 || matches!(answer.verdict, Verdict::Died(_)) && *count <= 4 {
                let name = format!("{}-{}-{}", target.name, options.seed, campaign.tried);
                println!("{name}: {sentence}");
                if let Some(directory) = &options.save {
                    let is_slow = took > REDUCTION_TIME / 10;
                    let small =
                        if is_slow { input } else { reduce(&mut worker, input, &kind, thorough)? };
                    std::fs::create_dir_all(directory)?;
                    std::fs::write(directory.join(name), small)?;
                }
            }
        } else if (is_seed || is_new || is_accepted && rng.below(200) == 0)
            && input.len() <= KEPT_BYTES
        {
            campaign.corpus.push(Kept { input, took, is_accepted });
        }
    }
    let Campaign { corpus, edges, refusals, findings, tried, accepted } = campaign;
    println!(
        "{}: {tried} inputs from {} seeds in {:.0?}; {accepted} accepted, {} kinds of refusal, \
         {} kept, {} edges, {} findings",
        target.name,
        seeds.len(),
        start.elapsed(),
        refusals.len(),
        corpus.len(),
        edges.len(),
        findings.len()
    );
    Ok(findings.is_empty() && accepted > 0)
}

impl Campaign {
    /// A run that is not `timed` does not depend on the clock, and so can be repeated.
    fn pick(&self, rng: &mut Rng, timed: bool) -> &[u8] {
        loop {
            let Some(last) = self.corpus.len().checked_sub(1) else { return &[] };
            let Kept { input, took, is_accepted } =
                &self.corpus[rng.range(0, last as u64) as usize];
            let is_quick = rng.range(0, took.as_micros() as u64) < FAIR_TIME.as_micros() as u64;
            // A change rarely mends what was refused, so those lead no further than the front end.
            if (is_quick || !timed) && (*is_accepted || rng.percent(6)) {
                return input;
            }
        }
    }

    /// Counts an answer, and says whether it is of a new kind.
    fn note(&mut self, answer: &Answer) -> bool {
        let before = self.edges.len() + self.refusals.len();
        self.tried += 1;
        self.edges.extend(&answer.edges);
        match &answer.verdict {
            Verdict::Accepted => self.accepted += 1,
            Verdict::Refused(sentence) => drop(self.refusals.insert(gist(sentence))),
            Verdict::Panicked(_) | Verdict::Died(_) => {}
        }
        self.edges.len() + self.refusals.len() > before
    }
}

/// Deletes ever smaller runs of bytes, for as long as the finding stays of its kind.
fn reduce(
    worker: &mut Worker,
    mut input: Vec<u8>,
    kind: &str,
    thorough: bool,
) -> io::Result<Vec<u8>> {
    let (start, mut run) = (Instant::now(), input.len().next_power_of_two() / 2);
    while run > 0 {
        let mut at = input.len() / run * run;
        while at >= run && start.elapsed() < REDUCTION_TIME {
            at -= run;
            let shorter = [&input[..at], &input[at + run..]].concat();
            if finding(&worker.ask(&shorter, thorough)?.verdict).is_some_and(|now| now.0 == kind) {
                input = shorter;
            }
        }
        run /= 2;
    }
    Ok(input)
}
