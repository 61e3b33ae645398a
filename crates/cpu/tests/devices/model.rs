//! Random commands on six queues of three devices, against an array that takes them one by one.
//!
//! Each command waits only for the earlier ones that it conflicts with, so the rest overlap.

use std::ops::Range;

use weftcl_runtime::device::Extent;

use crate::kit::*;

/// Objects and hazards are in units of this many words, which is the alignment of sub-buffers.
const UNIT: usize = 32;
const UNITS: usize = 6;
const BUFFERS: usize = 3;

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }
}

/// Some units of a buffer, as a sub-buffer and as words of the model.
struct Part {
    memory: Arc<Memory>,
    words: Range<usize>,
}

#[derive(Default, Clone)]
struct Hazards {
    writer: Option<Arc<Event>>,
    readers: Vec<Arc<Event>>,
}

struct Run {
    it: Setup,
    random: Random,
    queues: Vec<Arc<Queue>>,
    buffers: Vec<Arc<Memory>>,
    model: Vec<u32>,
    hazards: Vec<Hazards>,
    /// The host's side of each transfer, and what it must hold in the end.
    transfers: Vec<(Vec<u32>, Vec<u32>)>,
}

impl Run {
    fn part(&mut self, buffer: usize, units: usize) -> Part {
        let first = self.random.below(UNITS - units + 1);
        let memory = match &self.buffers[buffer] {
            whole if units == UNITS => whole.clone(),
            whole => whole.sub_buffer(usage(), first * UNIT * 4, units * UNIT * 4).unwrap(),
        };
        let start = (buffer * UNITS + first) * UNIT;
        Part { memory, words: start..start + units * UNIT }
    }

    fn submit(&mut self, queue: &Arc<Queue>, work: Work, uses: &[(&Part, Access)]) -> Arc<Event> {
        let units = |&(part, access): &(&Part, Access)| {
            (part.words.start / UNIT..part.words.end / UNIT).map(move |unit| (unit, access.write))
        };
        let mut after = Vec::new();
        for (unit, writes) in uses.iter().flat_map(units) {
            let Hazards { writer, readers } = &self.hazards[unit];
            after.extend(writer.iter().chain(readers.iter().filter(|_| writes)).cloned());
        }
        let event = enqueue(queue, work, &after);
        for (unit, writes) in uses.iter().flat_map(units) {
            match writes {
                true => {
                    self.hazards[unit] = Hazards { writer: Some(event.clone()), readers: vec![] }
                }
                false => self.hazards[unit].readers.push(event.clone()),
            }
        }
        event
    }

    fn step(&mut self) {
        let queue = self.queues[self.random.below(6)].clone();
        let (buffer, units) = (self.random.below(BUFFERS), 1 + self.random.below(UNITS));
        let other = (buffer + 1 + self.random.below(BUFFERS - 1)) % BUFFERS;
        let (a, b) = (self.part(buffer, units), self.part(other, units));
        let (writes, reads) = ((&a, Access::BOTH), (&b, Access::READ));
        let (salt, len) = (self.random.below(1 << 30) as u32, units * UNIT);
        let start = self.random.below(len);
        let count = 1 + self.random.below(len - start);
        let some = |part: &Part| part.memory.range(start * 4, count * 4).unwrap();
        let (at, from) = (a.words.start + start, b.words.start + start);
        match self.random.below(12) {
            0..=2 => {
                for (to, from) in a.words.clone().zip(b.words.clone()) {
                    let sum = self.model[from].wrapping_add(salt);
                    self.model[to] = self.model[to].wrapping_mul(3).wrapping_add(sum);
                }
                let work = self.it.call(&queue, "mix", [&a.memory, &b.memory], salt);
                self.submit(&queue, work, &[writes, reads]);
            }
            3 => {
                self.model[at..][..count].fill(salt);
                let work = Work::fill_buffer(&a.memory, &salt.to_ne_bytes(), start * 4, count * 4);
                self.submit(&queue, work.unwrap(), &[writes]);
            }
            4 => {
                self.model.copy_within(from..from + count, at);
                self.submit(&queue, Work::copy(some(&b), some(&a)).unwrap(), &[writes, reads]);
            }
            5 => {
                let rect = Rect { origin: [4, 0, 0], row_pitch: UNIT * 4, slice_pitch: 0 };
                let extent = Extent { row_bytes: 8, rows: units, slices: 1 };
                for (to, from) in a.words.clone().zip(b.words.clone()).step_by(UNIT) {
                    self.model.copy_within(from + 1..from + 3, to + 1);
                }
                let [from, to] = [&b, &a].map(|part| part.memory.rect(rect, extent).unwrap());
                self.submit(&queue, Work::copy(from, to).unwrap(), &[writes, reads]);
            }
            6 => {
                let words = Vec::from_iter((salt..).take(count));
                self.model[at..][..count].copy_from_slice(&words);
                self.submit(&queue, Work::copy(host(&words[..]), some(&a)).unwrap(), &[writes]);
                self.transfers.push((words, self.model[at..][..count].to_vec()));
            }
            7 | 8 => {
                let mut words = vec![0; count];
                let work = Work::copy(some(&b), host(&raw mut words[..])).unwrap();
                self.submit(&queue, work, &[reads]);
                self.transfers.push((words, self.model[from..][..count].to_vec()));
            }
            9 => {
                let access = [Access::READ, Access::WRITE, Access::BOTH][salt as usize % 3];
                let (mapping, work) = a.memory.map(some(&a), access).unwrap();
                Event::wait_for(&[self.submit(&queue, work, &[(&a, access)])]).unwrap();
                for (index, model) in self.model[at..][..count].iter_mut().enumerate() {
                    let word = (mapping.address as *mut u32).wrapping_add(index);
                    // SAFETY: the words are mapped for what is done with them.
                    unsafe {
                        assert!(!access.read || *word == *model, "mapped word {}", at + index);
                        if access.write {
                            (*word, *model) = (salt, salt);
                        }
                    }
                }
                self.submit(&queue, a.memory.unmap(&mapping).unwrap(), &[(&a, access)]);
            }
            10 => {
                let work = Work::migrate(&queue, vec![b.memory.whole()], salt % 3 == 0, true);
                self.submit(&queue, work, &[reads]);
            }
            _ if salt % 4 == 0 => queue.finish().unwrap(),
            _ => post(&queue, Work::nothing()).unwrap(),
        }
    }
}

#[test]
fn random_commands_agree_with_a_model() {
    const WORDS: usize = UNITS * UNIT;
    for seed in 0..12 {
        let it = Setup::new();
        let model = Vec::from_iter(0..(BUFFERS * WORDS) as u32);
        let mut borrowed = model[..WORDS].to_vec();
        let mut buffers = Vec::from_iter(model.chunks(WORDS).map(|words| it.buffer(words)));
        buffers[0] = it.buffer_with(WORDS, Contents::Borrowed(borrowed.as_mut_ptr() as usize));
        let queues =
            Vec::from_iter((0..6).map(|n| it.queue(n / 2, [IN_ORDER, OUT_OF_ORDER][n % 2])));
        let (random, hazards) = (Random(seed), vec![Hazards::default(); BUFFERS * UNITS]);
        let mut run = Run { it, random, queues, buffers, model, hazards, transfers: Vec::new() };
        (0..600).for_each(|_| run.step());
        run.queues.iter().for_each(|queue| queue.finish().unwrap());
        for (index, (got, want)) in run.transfers.iter().enumerate() {
            assert_eq!(got, want, "transfer {index} of seed {seed}");
        }
        for queue in &run.queues {
            let all = run.buffers.iter().flat_map(|buffer| read(queue, buffer));
            assert_eq!(Vec::from_iter(all), run.model, "seed {seed}");
        }
    }
}
