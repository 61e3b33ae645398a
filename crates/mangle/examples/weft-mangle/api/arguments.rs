//! The kinds of argument, and the choice of their values.

use std::ffi::CStr;
use std::sync::LazyLock;

use weftcl_fuzz::rng::Rng;
use weftcl_host::pages::Pages;

use super::{Application, Kind};
use crate::mutate::extreme;

/// The application's memory. No [`Arg::Small`] numbers reach from a [`Arg::Host`] pointer to its end.
static HOST: LazyLock<Pages> = LazyLock::new(|| Pages::new(1 << 30).expect("it is only reserved"));
/// The words of a place for results.
const ROOM: usize = 512;

/// One C argument, or a few that go together.
#[derive(PartialEq)]
pub enum Arg {
    Is(u64),
    OneOf(&'static [u64]),
    /// One of so many numbers from this on.
    Name(u32, u64),
    /// Any of these bits.
    Flags(u64),
    Small(u64),
    /// Up to this many, or more than any device could have.
    Size(u64),
    /// A size that nothing is allocated or run for, and so may be anything.
    Offset(u64),
    Of(Kind),
    Either(&'static [Arg]),
    /// A pointer to these, or at times NULL.
    Words(&'static [Arg]),
    /// Two 32-bit fields.
    Pair(&'static Arg, &'static Arg),
    /// A count and a pointer to that many.
    List(&'static Arg),
    /// Some of these names, each with its value, and a zero.
    Properties(&'static [(u64, Arg)]),
    Text(&'static [&'static CStr]),
    /// A pointer to these bytes, and their number.
    Bytes(&'static [u8]),
    Host,
    /// A place for a result, or NULL.
    Out,
    /// A place for new objects.
    New(Kind),
    /// The size of a place, the place, and one for the size.
    Reply,
    /// A wait list and a place for an event.
    Events,
    Blocking,
    /// A function and its data.
    Callback,
    /// No argument: the call always blocks.
    Blocks,
    /// No argument: the call lets go of an object, so it is not tried again.
    Released,
}

/// The arguments of one call, and the memory that they point to.
pub struct Frame<'a> {
    application: &'a Application,
    rng: Rng,
    careful: bool,
    pub words: Vec<usize>,
    pub memory: Vec<Box<[usize]>>,
    /// The parts of `memory` that may receive objects.
    pub outputs: Vec<(Kind, usize)>,
    pub may_block: bool,
}

extern "C" fn ignore() {}

impl<'a> Frame<'a> {
    pub fn new(application: &'a Application, rng: Rng, careful: bool) -> Self {
        let (words, memory, outputs) = Default::default();
        Self { application, rng, careful, words, memory, outputs, may_block: false }
    }

    fn errs(&mut self) -> bool {
        !self.careful && self.rng.percent(12)
    }

    /// The address of these words, which are followed by zeros.
    fn keep(&mut self, mut words: Vec<usize>) -> usize {
        words.resize(words.len() + 32, 0);
        let mut words = words.into_boxed_slice();
        let address = words.as_mut_ptr() as usize;
        self.memory.push(words);
        if self.errs() { 0 } else { address }
    }

    pub fn push(&mut self, arg: &Arg) {
        let words = self.values(arg);
        self.words.extend(words);
    }

    fn values(&mut self, arg: &Arg) -> Vec<usize> {
        match *arg {
            Arg::Either(args) => {
                let chosen = &args[self.rng.below(args.len() as u64) as usize];
                self.values(chosen)
            }
            Arg::List(item) => {
                let count = self.rng.pick(&[0, 1, 1, 1, 2, 3]);
                let items = (0..count).map(|_| self.value(item) as usize).collect();
                vec![count, if count > 0 || self.errs() { self.keep(items) } else { 0 }]
            }
            Arg::Bytes(bytes) => {
                let cut = if self.errs() { self.rng.below(bytes.len() as u64) } else { 0 };
                vec![bytes.as_ptr() as usize, bytes.len() - cut as usize]
            }
            Arg::Reply => {
                let size = self.rng.pick(&[0, 1, 4, 8, 24, 8 * ROOM, 8 * ROOM]);
                vec![size, self.value(&Arg::Out) as usize, self.value(&Arg::Out) as usize]
            }
            Arg::Events => {
                const EVENT: Arg = Arg::Either(&[Arg::Of(Kind::Event), Arg::Of(Kind::UserEvent)]);
                let list =
                    if self.rng.percent(50) { self.values(&Arg::List(&EVENT)) } else { vec![0; 2] };
                [list, self.values(&Arg::New(Kind::Event))].concat()
            }
            Arg::Callback if self.errs() => vec![0, 1],
            Arg::Callback => self.rng.pick(&[vec![0; 2], vec![ignore as *const () as usize, 1]]),
            Arg::Blocks | Arg::Released => {
                self.may_block |= *arg == Arg::Blocks;
                Vec::new()
            }
            _ => vec![self.value(arg) as usize],
        }
    }

    fn value(&mut self, arg: &Arg) -> u64 {
        let errs = self.errs();
        let rng = &mut self.rng;
        match *arg {
            Arg::Is(value) => value,
            Arg::OneOf(_) | Arg::Name(..) | Arg::Flags(_) | Arg::Offset(_) if errs => extreme(rng),
            Arg::Size(_) if errs => extreme(rng) | 1 << rng.range(48, 63),
            Arg::OneOf(values) => rng.pick(values),
            Arg::Name(first, count) => u64::from(first) + rng.below(count),
            Arg::Flags(bits) => bits & rng.bits() & rng.bits() & rng.pick(&[0, !0, !0]),
            Arg::Small(most) | Arg::Size(most) | Arg::Offset(most) => {
                let any = rng.range(0, most);
                rng.pick(&[0, 1, any, any / 8, any / 16 * 16, most >> (any % 8)])
            }
            Arg::Of(_) if errs => {
                let other = rng.try_pick(&self.application.objects).map_or(0, |it| it.1 as u64);
                rng.pick(&[0, 8, other, other + 1])
            }
            Arg::Of(kind) => rng.try_pick(&self.application.all(&[kind])).unwrap_or(0) as u64,
            Arg::Words(args) => {
                let words = args.iter().flat_map(|arg| self.values(arg)).collect();
                self.keep(words) as u64
            }
            Arg::Pair(low, high) => u64::from(self.value(low) as u32) | self.value(high) << 32,
            Arg::Properties(known) => {
                let mut words = Vec::new();
                for _ in 0..self.rng.below(known.len() as u64 + 1) {
                    let (name, value) = &known[self.rng.below(known.len() as u64) as usize];
                    words.extend(
                        [name + u64::from(self.errs()), self.value(value)].map(|it| it as usize),
                    );
                }
                self.keep(words) as u64
            }
            Arg::Text(_) | Arg::Host if errs => 0,
            Arg::Text(texts) => rng.pick(texts).as_ptr() as u64,
            Arg::Host => HOST.start().as_ptr() as u64 + rng.pick(&[0, 0, 1, 4096, 1 << 20]),
            Arg::Out | Arg::New(_) if rng.percent(20) => 0,
            Arg::Out => self.keep(vec![0; ROOM]) as u64,
            Arg::New(kind) => {
                self.outputs.push((kind, self.memory.len()));
                self.keep(Vec::new()) as u64
            }
            Arg::Blocking => {
                self.may_block = rng.percent(15);
                self.may_block.into()
            }
            _ => self.values(arg)[0] as u64,
        }
    }
}
