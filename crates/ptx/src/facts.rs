//! What code may assume about a launch.
//!
//! A kernel has a fixed list of subjects, such as its local size or its third argument, and a launch
//! gives each a word. Code is compiled for some of those words, and serves every launch that has them.

use smallvec::SmallVec;
use weftcl_builtins::image::{Descriptor, may_be_texture};
use weftcl_ir::{AccessQualifier, ArgKind, FuncId, Module, Space, Type};
use weftcl_opt::{Known, KnownArg};

use crate::texture::Texturing;
use crate::{Arg, Kernel, Launch, Memory};

/// Offsets within an object of at most this size are computed in 32 bits.
pub(crate) const SMALL_OBJECT_BYTES: u64 = (1 << 31) - (1 << 26);

/// Ids below this are computed in 32 bits, with room for the threads that overhang the range.
const SMALL_RANGE: u64 = (1 << 31) - (1 << 20);

/// The size of the widest access.
pub(crate) const WIDEST: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Subject {
    ZeroOffset,
    Disjoint,
    SmallObjects,
    SmallRange,
    Aligned,
    /// Zero if the groups differ in size.
    LocalSize,
    GlobalSize(usize),
    /// A scalar, a sampler, or the size of a local argument.
    Word(usize),
    /// Whether a `float` is positive and no denormal.
    Normal(usize),
    /// Whether an image can be a texture.
    Texture(usize),
    /// Four bytes of an image's descriptor.
    Image {
        arg: usize,
        offset: usize,
    },
}

/// The subjects of one kernel. Those of its *shape* come first.
pub(crate) struct Subjects {
    list: Vec<Subject>,
    shape_len: usize,
    /// The arguments that are memory objects, and whether the kernel may write to each.
    objects: Vec<(usize, bool)>,
}

/// What is true of a launch, or of all the launches that some code serves.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Facts {
    words: SmallVec<[Option<u64>; 16]>,
    shape_len: usize,
    /// The base-two logarithm of a typical global size. It steers choices, and is never checked.
    extent_log2: [u8; 3],
}

/// [`Facts`] in the terms of the compiler.
#[derive(Clone, Debug, Default)]
pub(crate) struct Assumed {
    pub known: Known,
    /// No object is larger than [`SMALL_OBJECT_BYTES`].
    pub small_objects: bool,
    /// Every global id fits an `int`.
    pub small_range: bool,
    /// Every pointer argument, and the pixels of every image, start on a multiple of [`WIDEST`].
    pub aligned: bool,
    /// The sizes of local arguments, by argument.
    pub local_bytes: Vec<Option<u32>>,
    /// The `float` arguments that are positive and no denormals.
    pub normal_args: Vec<usize>,
    /// The images that can be textures.
    pub texture_args: Vec<usize>,
    /// The global size, or else a typical one.
    pub extent: [u64; 3],
}

impl Subjects {
    pub fn new(module: &Module, kernel: FuncId, ungrouped: bool) -> Self {
        let (args, types) =
            (crate::kernel::args(&module.functions[kernel]), &module.functions[kernel].params);
        let takes_roots = module.function_named("__weft_rsqrt_f32").is_some();
        use Subject::{Aligned, Disjoint, SmallObjects, SmallRange, ZeroOffset};
        let mut shape = vec![ZeroOffset, Disjoint, SmallObjects, SmallRange, Aligned];
        shape.extend((!ungrouped).then_some(Subject::LocalSize));
        let mut values: Vec<_> = (0..3).map(Subject::GlobalSize).collect();
        let mut objects = Vec::new();
        for (arg, info) in args.iter().enumerate() {
            let image = |bytes: std::ops::Range<usize>| {
                bytes.step_by(4).map(move |offset| Subject::Image { arg, offset })
            };
            match info.kind {
                ArgKind::Sampler => shape.push(Subject::Word(arg)),
                ArgKind::Pointer(Space::Local) => values.push(Subject::Word(arg)),
                ArgKind::Scalar if types[arg].is_int() => values.push(Subject::Word(arg)),
                ArgKind::Scalar if types[arg] == Type::F32 && takes_roots => {
                    values.push(Subject::Normal(arg))
                }
                ArgKind::Pointer(space) => objects.push((arg, space != Space::Constant)),
                ArgKind::Image(kind, access) => {
                    shape.extend(may_be_texture(kind, access).then_some(Subject::Texture(arg)));
                    let geometry = std::mem::offset_of!(Descriptor, row_pitch);
                    values.extend(image(geometry..Descriptor::FORMAT_BYTES.start));
                    shape.extend(image(Descriptor::FORMAT_BYTES));
                    objects.push((arg, access != AccessQualifier::ReadOnly));
                }
                _ => {}
            }
        }
        Self { shape_len: shape.len(), list: [shape, values].concat(), objects }
    }

    fn observe(&self, subject: Subject, Launch { range, args, .. }: &Launch) -> u64 {
        let objects = || self.objects.iter().map(|&(arg, _)| args[arg].memory());
        let small = |memory: Memory| memory.size.is_some_and(|size| size <= SMALL_OBJECT_BYTES);
        let end = |dim: usize| range.offset[dim].saturating_add(range.global_size[dim]);
        match subject {
            Subject::ZeroOffset => (range.offset == [0; 3]).into(),
            Subject::Disjoint => self.disjoint(args).into(),
            Subject::SmallObjects => objects().all(|each| each.address == 0 || small(each)).into(),
            Subject::SmallRange => (0..3).all(|dim| end(dim) <= SMALL_RANGE).into(),
            Subject::Aligned => objects().all(|each| each.address % u64::from(WIDEST) == 0).into(),
            Subject::LocalSize if !range.is_uniform() => 0,
            Subject::LocalSize => pack(range.local_size),
            Subject::GlobalSize(dim) => range.global_size[dim],
            Subject::Normal(arg) => {
                matches!(args[arg], Arg::Word(bits) if f32::from_bits(bits as u32) >= f32::MIN_POSITIVE).into()
            }
            Subject::Word(arg) => match args[arg] {
                Arg::Word(word) => word,
                Arg::Local(size) => size.into(),
                _ => 0,
            },
            Subject::Texture(arg) => {
                Texturing { converts: false }.texture(args[arg].pointee()).is_some().into()
            }
            Subject::Image { arg, offset } => {
                let bytes = args[arg].pointee().get(offset..).and_then(<[u8]>::first_chunk);
                bytes.map_or(0, |&bytes| u32::from_le_bytes(bytes).into())
            }
        }
    }

    fn disjoint(&self, args: &[Arg]) -> bool {
        let ends_before = |a: Memory, b: Memory| match (a.size, b.size) {
            (Some(size), Some(_)) => a.address + size <= b.address,
            _ => a.address == 0,
        };
        self.objects.iter().enumerate().all(|(index, &(first, written))| {
            let rivals = self.objects[index + 1..].iter().filter(|other| written || other.1);
            let mut pairs = rivals.map(|other| (args[first].memory(), args[other.0].memory()));
            pairs.all(|(a, b)| ends_before(a, b) || ends_before(b, a))
        })
    }
}

fn pack(local_size: [u32; 3]) -> u64 {
    local_size.iter().rev().fold(0, |word, &size| word << 16 | u64::from(size))
}

impl Kernel {
    /// No facts at all: code for these serves every launch.
    pub fn general(&self) -> Facts {
        let Subjects { list, shape_len, .. } = &self.subjects;
        let words = SmallVec::from_elem(None, list.len());
        Facts { words, shape_len: *shape_len, extent_log2: [0; 3] }
    }

    /// Everything about a launch that could make code better.
    pub fn facts(&self, launch: &Launch) -> Facts {
        let Subjects { list, shape_len, .. } = &self.subjects;
        let words = list.iter().map(|&each| Some(self.subjects.observe(each, launch))).collect();
        let extent_log2 = launch.range.global_size.map(|size| size.max(1).ilog2() as u8);
        Facts { words, shape_len: *shape_len, extent_log2 }
    }

    /// The facts of a usual launch in which `known` holds, for compiling without one. Its objects
    /// are small and aligned, and its global size is about two to these powers.
    pub fn usual(&self, known: &Known, extent_log2: [u8; 3]) -> Facts {
        let words = self.subjects.list.iter().map(|subject| match *subject {
            Subject::ZeroOffset => Some(known.zero_offset.into()),
            Subject::Disjoint => Some(known.disjoint.into()),
            Subject::SmallObjects | Subject::SmallRange | Subject::Aligned => Some(1),
            Subject::LocalSize => known.local_size.map(pack),
            Subject::GlobalSize(dim) => {
                known.global_size[dim].or((extent_log2[dim] == 0).then_some(1))
            }
            Subject::Word(arg) if let Some(&KnownArg::Value(word)) = known.args.get(arg) => {
                Some(word)
            }
            Subject::Word(_) | Subject::Normal(_) | Subject::Texture(_) | Subject::Image { .. } => {
                None
            }
        });
        Facts { words: words.collect(), shape_len: self.subjects.shape_len, extent_log2 }
    }

    pub(crate) fn assume(&self, facts: &Facts) -> Assumed {
        let func = &self.module.functions[self.id];
        let mut all = Assumed { local_bytes: vec![None; func.params.len()], ..Assumed::default() };
        let known = &mut all.known;
        known.args = vec![KnownArg::Unknown; func.params.len()];
        for (&subject, word) in self.subjects.list.iter().zip(&facts.words) {
            let Some(word) = *word else { continue };
            match subject {
                Subject::ZeroOffset => known.zero_offset = word == 1,
                Subject::Disjoint => known.disjoint = word == 1,
                Subject::SmallObjects => all.small_objects = word == 1,
                Subject::SmallRange => all.small_range = word == 1,
                Subject::Aligned => all.aligned = word == 1,
                Subject::LocalSize if word == 0 => {}
                Subject::LocalSize => {
                    known.local_size = Some([0, 16, 32].map(|at| (word >> at) as u32 & 0xffff));
                }
                Subject::GlobalSize(dim) => known.global_size[dim] = Some(word),
                Subject::Normal(arg) => all.normal_args.extend((word == 1).then_some(arg)),
                Subject::Texture(arg) => all.texture_args.extend((word == 1).then_some(arg)),
                Subject::Word(arg) => match crate::kernel::args(func)[arg].kind {
                    ArgKind::Pointer(_) => all.local_bytes[arg] = Some(word as u32),
                    _ => known.args[arg] = KnownArg::Value(word),
                },
                Subject::Image { arg, offset } => {
                    if known.args[arg] == KnownArg::Unknown {
                        known.args[arg] = KnownArg::Pointee(vec![None; Descriptor::SIZE]);
                    }
                    if let KnownArg::Pointee(bytes) = &mut known.args[arg] {
                        bytes[offset..][..4]
                            .copy_from_slice(&(word as u32).to_le_bytes().map(Some));
                    }
                }
            }
        }
        let typical = |dim: usize| 1 << facts.extent_log2[dim];
        all.extent = [0, 1, 2].map(|dim| all.known.global_size[dim].unwrap_or(typical(dim)));
        all
    }
}

impl Facts {
    /// Whether code that assumes these serves a launch of which `launch` is true.
    pub fn admit(&self, launch: &Self) -> bool {
        self.words.iter().zip(&launch.words).all(|(want, word)| want.is_none() || want == word)
    }

    /// Forgets what is not true of `launch` too.
    pub fn widen(&mut self, launch: &Self) {
        for (want, word) in self.words.iter_mut().zip(&launch.words) {
            *want = want.filter(|_| want == word);
        }
    }

    /// The facts that take few values and matter much, such as the local size and image formats.
    /// Each shape deserves code of its own; the other facts are worth keeping while they last.
    pub fn shape(&self) -> &[Option<u64>] {
        &self.words[..self.shape_len]
    }

    /// Whether nothing is assumed.
    pub fn is_general(&self) -> bool {
        self.words.iter().all(Option::is_none)
    }
}
