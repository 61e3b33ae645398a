//! The facts about a launch that code may be specialised on, and the guards that check them.
//!
//! A kernel has a fixed list of subjects, such as its local size or its third argument. A launch
//! gives each a word, and a guard demands some of those words.

use std::hash::{BuildHasher, Hash};

use smallvec::SmallVec;
use weftcl_builtins::image::Descriptor;
use weftcl_ir::{AccessQualifier, ArgKind, FuncId, Module, Op, Query, Space};
use weftcl_opt::KnownArg;
use weftcl_runtime::device::{Arg, Bytes, NdRange};
use weftcl_simd::{Interest, Isa, Request};

/// Larger arguments are not specialised on.
const MOST_ARGUMENT_BYTES: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Subject {
    ZeroOffset,
    Disjoint,
    SmallObjects,
    LocalSize,
    GlobalSize(usize),
    Word(usize),
    /// Up to four of the `size` bytes of an image's descriptor or an argument passed as bytes.
    Pointee {
        arg: usize,
        offset: usize,
        size: usize,
    },
}

/// The subjects of one kernel. Those of its *shape* come first: they take few values and matter
/// much, so each combination deserves its own code.
#[derive(Clone, Debug)]
pub struct Subjects {
    list: Vec<Subject>,
    shape_len: usize,
    /// The arguments that are memory objects, and whether the kernel may write to each.
    objects: Vec<(usize, bool)>,
    /// Whether the kernel reaches a variable that can be written.
    has_variables: bool,
    arg_count: usize,
    isa: Isa,
}

/// What is true of one launch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Facts {
    pub words: SmallVec<[u64; 16]>,
    /// As [`Request::extent_log2`].
    pub extent: [u8; 3],
}

/// What code assumes. The extent only steered the compiler, and is not checked.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Guard {
    pub words: Vec<Option<u64>>,
    pub extent: [u8; 3],
}

impl Subjects {
    /// `module` holds only what the kernel reaches.
    pub fn new(module: &Module, kernel: FuncId, interest: &Interest) -> Self {
        let variables = Vec::from_iter(module.reachable_globals(kernel).map(|(_, global)| global));
        let has_variables = variables.iter().any(|it| it.space == Space::Global);
        let mut shape = vec![Subject::ZeroOffset, Subject::Disjoint];
        // A block reaches its parent's objects through any pointer among the bytes it has captured.
        let may_be_small = !module.functions[kernel].is_block()
            && variables.iter().all(|it| it.size <= Request::SMALL_OBJECT_BYTES);
        shape.extend(may_be_small.then_some(Subject::SmallObjects));
        shape.extend(interest.local_size.then_some(Subject::LocalSize));
        let asks_size = |&dim: &usize| {
            let mut values = module.functions.values().flat_map(|func| func.values.values());
            values.any(|value| match value.op {
                Op::Query(Query::GlobalSize | Query::NumGroups, asked) => usize::from(asked) == dim,
                _ => false,
            })
        };
        let mut values: Vec<_> = (0..3).filter(asks_size).map(Subject::GlobalSize).collect();
        let mut objects = Vec::new();
        let args = module.functions[kernel].kernel.as_ref().map_or(&[][..], |info| &info.args);
        for (arg, info) in args.iter().enumerate() {
            let wanted = interest.args.get(arg) == Some(&true);
            let pointee = |bytes: std::ops::Range<usize>, size| {
                bytes.step_by(4).map(move |offset| Subject::Pointee { arg, offset, size })
            };
            match info.kind {
                ArgKind::Sampler => shape.push(Subject::Word(arg)),
                ArgKind::Scalar if wanted => values.push(Subject::Word(arg)),
                ArgKind::Bytes { size, .. } if wanted && size <= MOST_ARGUMENT_BYTES => {
                    values.extend(pointee(0..size as usize, size as usize));
                }
                ArgKind::Image(_, access) => {
                    shape.extend(pointee(Descriptor::FORMAT_BYTES, Descriptor::SIZE));
                    objects.push((arg, access != AccessQualifier::ReadOnly));
                }
                ArgKind::Pointer(space) if space != Space::Local => {
                    objects.push((arg, space != Space::Constant));
                }
                ArgKind::Scalar | ArgKind::Bytes { .. } | ArgKind::Pointer(_) => {}
                ArgKind::Pipe(_) | ArgKind::Queue => {}
            }
        }
        let (shape_len, arg_count) = (shape.len(), args.len());
        let list = [shape, values].concat();
        Self { list, shape_len, objects, has_variables, arg_count, isa: Isa::host() }
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn shape_len(&self) -> usize {
        self.shape_len
    }

    /// # Safety
    ///
    /// `args` match the kernel's parameters and name live memory.
    #[inline]
    pub unsafe fn observe(&self, range: &NdRange, args: &[Arg]) -> Facts {
        let word = |subject: &Subject| match *subject {
            Subject::ZeroOffset => u64::from(range.offset == [0; 3]),
            Subject::Disjoint => u64::from(self.disjoint(args)),
            Subject::SmallObjects => {
                u64::from(self.objects.iter().all(|&(arg, _)| {
                    memory_of(&args[arg]).size as u64 <= Request::SMALL_OBJECT_BYTES
                }))
            }
            Subject::LocalSize => {
                range.local_size.iter().rev().fold(0, |word, &size| word << 16 | size as u64)
            }
            Subject::GlobalSize(dim) => range.global_size[dim] as u64,
            Subject::Word(arg) | Subject::Pointee { arg, .. } => match (args[arg], *subject) {
                (Arg::Word(word), _) => word,
                (
                    Arg::Bytes(bytes) | Arg::Image { descriptor: bytes, .. },
                    Subject::Pointee { offset, .. },
                ) => {
                    // SAFETY: the caller promises that the argument's bytes are there.
                    let all = unsafe { std::slice::from_raw_parts(bytes.address as _, bytes.size) };
                    let part = all.iter().skip(offset).take(4);
                    part.rev().fold(0, |word, &byte: &u8| word << 8 | u64::from(byte))
                }
                _ => 0,
            },
        };
        // On a list this short, `collect` costs more than finding the words.
        let mut words = SmallVec::new();
        for subject in &self.list {
            words.push(word(subject));
        }
        Facts { words, extent: range.global_size.map(|size| size.max(1).ilog2() as u8) }
    }

    fn disjoint(&self, args: &[Arg]) -> bool {
        self.objects.iter().enumerate().all(|(count, &(arg, written))| {
            let a = memory_of(&args[arg]);
            // A bare address may be in any object, a variable of the program's included.
            let is_placed = match args[arg] {
                Arg::Word(_) => false,
                _ => a != Bytes::ALL || !self.has_variables,
            };
            is_placed
                && self.objects[..count].iter().all(|&(other, other_written)| {
                    let b = memory_of(&args[other]);
                    let apart = a.address + a.size <= b.address || b.address + b.size <= a.address;
                    apart || !(written || other_written)
                })
        })
    }

    pub fn request(&self, guard: &Guard, choice: usize) -> Request {
        let mut request = Request::general(self.isa);
        (request.extent_log2, request.choice) = (guard.extent, choice);
        let known = &mut request.known;
        known.args = vec![KnownArg::Unknown; self.arg_count];
        for (subject, word) in self.list.iter().zip(&guard.words) {
            let Some(word) = *word else { continue };
            match *subject {
                Subject::ZeroOffset => known.zero_offset = word == 1,
                Subject::Disjoint => known.disjoint = word == 1,
                Subject::SmallObjects => request.small_objects = word == 1,
                Subject::LocalSize => known.local_size = (word != 0).then(|| local_size(word)),
                Subject::GlobalSize(dim) => known.global_size[dim] = Some(word),
                Subject::Word(arg) => known.args[arg] = KnownArg::Value(word),
                Subject::Pointee { arg, offset, size } => {
                    let mut bytes = match std::mem::take(&mut known.args[arg]) {
                        KnownArg::Pointee(bytes) => bytes,
                        _ => vec![None; size],
                    };
                    let part = bytes[offset..].iter_mut().zip((word as u32).to_le_bytes());
                    part.for_each(|(to, byte)| *to = Some(byte));
                    known.args[arg] = KnownArg::Pointee(bytes);
                }
            }
        }
        request
    }

    /// What a guard demands, for the log.
    pub fn describe(&self, guard: &Guard) -> String {
        let demands = self.list.iter().zip(&guard.words).filter_map(|(subject, &word)| {
            Some(match (*subject, word?) {
                (Subject::ZeroOffset, 1) => "no offset".into(),
                (Subject::Disjoint, 1) => "disjoint objects".into(),
                (Subject::SmallObjects, 1) => "small objects".into(),
                (Subject::ZeroOffset | Subject::Disjoint | Subject::SmallObjects, _)
                | (Subject::LocalSize, 0) => {
                    return None;
                }
                (Subject::LocalSize, word) => format!("local size {:?}", local_size(word)),
                (Subject::GlobalSize(dim), size) => format!("global size {dim} = {size}"),
                (Subject::Word(arg), word) => format!("argument {arg} = {word:#x}"),
                (Subject::Pointee { arg, offset, .. }, word) => {
                    format!("argument {arg}+{offset} = {word:#x}")
                }
            })
        });
        demands.reduce(|all, each| format!("{all}, {each}")).unwrap_or_else(|| "nothing".into())
    }
}

/// A range to observe, so as to get code that assumes no local size. The short work-groups of a
/// non-uniform launch are few and of many sizes, so they share such code.
pub fn of_any_local_size(range: &NdRange) -> NdRange {
    NdRange { local_size: [0; 3], ..*range }
}

fn local_size(word: u64) -> [u32; 3] {
    [0, 16, 32].map(|shift| u32::from((word >> shift) as u16))
}

fn memory_of(arg: &Arg) -> Bytes {
    match *arg {
        Arg::Buffer(bytes)
        | Arg::Pointer { object: bytes, .. }
        | Arg::Image { pixels: bytes, .. } => bytes,
        _ => Bytes { address: 0, size: 0 },
    }
}

impl Facts {
    pub fn hash_code(&self) -> u64 {
        rustc_hash::FxBuildHasher.hash_one(self)
    }
}

impl Guard {
    pub fn exactly(facts: &Facts) -> Self {
        Self { words: facts.words.iter().copied().map(Some).collect(), extent: facts.extent }
    }

    pub fn holds(&self, facts: &Facts) -> bool {
        self.words.iter().zip(&facts.words).all(|(want, &word)| want.is_none_or(|w| w == word))
    }

    /// Drops the demands that `facts` fail.
    pub fn widen(&mut self, facts: &Facts) {
        for (want, &word) in self.words.iter_mut().zip(&facts.words) {
            want.take_if(|want| *want != word);
        }
        self.extent = facts.extent;
    }

    /// How well code with this guard, which holds, suits a launch. It is perfect at
    /// `facts.words.len() + 1`.
    pub fn fit(&self, facts: &Facts) -> usize {
        // Beyond a few vectors, the length of a dimension changes no decision.
        let class = |extent: [u8; 3]| extent.map(|log2| log2.div_ceil(2).min(3));
        self.words.iter().flatten().count() + usize::from(class(self.extent) == class(facts.extent))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_variable_is_no_small_object() {
        let source = "global char bytes[4]; kernel void k() { bytes[get_global_id(0)] = 1; }";
        let mut module = weftcl_clc::build(source, "-cl-std=CL3.0").value.unwrap();
        let kernel = module.function_named("k").unwrap();
        let interest = Interest { local_size: false, args: Vec::new() };
        let range =
            NdRange { dimensions: 1, offset: [0; 3], global_size: [4, 1, 1], local_size: [1; 3] };
        // Only PTX can declare one of the second size.
        for (size, is_small) in [(4, true), (3 << 30, false)] {
            module.globals.values_mut().for_each(|global| global.size = size);
            let subjects = Subjects::new(&module, kernel, &interest);
            // SAFETY: the kernel has no parameters.
            let facts = unsafe { subjects.observe(&range, &[]) };
            assert_eq!(subjects.request(&Guard::exactly(&facts), 0).small_objects, is_small);
        }
    }
}
