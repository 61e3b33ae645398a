//! Compiled code, and how a launch becomes grids of it.

use smallvec::SmallVec;

use crate::facts::WIDEST;
use crate::kernel::{LOCAL_ALIGN, local_arg_offset};
use crate::texture::Texturing;
use crate::tune::skew;
use crate::{Arg, Launch, MAX_LOCAL_SIZE, Range, Texture};

/// The most blocks in a grid, by dimension.
pub(crate) const MAX_GRID: [u64; 3] = [(1 << 31) - 1, 65535, 65535];

#[derive(Clone, Debug)]
pub struct Code {
    /// A PTX module, without a terminator.
    pub text: String,
    /// How many ways of compiling the request are worth timing. All give the same results.
    pub choices: usize,
    /// How many ways there are. Those beyond the choices are for tests.
    pub plans: usize,
    /// Whether the code is recursive, so that the driver cannot tell how much stack it needs.
    pub unbounded_stack: bool,
    pub(crate) mapping: Mapping,
    pub(crate) params: Params,
    pub(crate) local_bytes: u64,
    /// How it reads images through textures, and which arguments those are.
    pub(crate) textures: Option<(Texturing, Vec<usize>)>,
}

/// One call of `cuLaunchKernel`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid<'a> {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    /// Dynamic shared memory. The code declares no other.
    pub shared_bytes: u32,
    /// The bytes of the entry's only parameter. They are never empty, and may be unaligned.
    pub params: &'a [u8],
}

/// How work-items become threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mapping {
    /// The work-items of each thread, by dimension.
    pub items: [u32; 3],
    /// Whether a thread's work-items are neighbours, or as far apart as the block allows.
    pub adjacent: [bool; 3],
    pub blocks: Blocks,
    /// A block does the work of this many along x, one after another.
    pub rounds: u32,
    /// Whether there is room to [`skew`] local memory.
    pub skewed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Blocks {
    /// Blocks tile the range whatever its groups. Their shape is this, or is chosen at the launch.
    Tiles(Option<[u32; 3]>),
    /// Each block holds this many whole groups. If several, they are flat, and stacked along z.
    Groups(u32),
}

/// Something that the code is told at each launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Field {
    /// A local argument is its offset in the group's local memory.
    Arg(usize),
    WorkDim,
    Offset(usize),
    GlobalSize(usize),
    NumGroups(usize),
    EnqueuedSize(usize),
    /// The number of this grid's first block, in a launch that takes several grids.
    FirstBlock(usize),
    Variables,
    Printf,
}

/// The layout of the entry's parameter: the fields that the code reads, each with its bytes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Params {
    fields: Vec<(Field, std::ops::Range<usize>)>,
}

impl Params {
    /// The offset of a field, which gets a place if it has none.
    pub fn place(&mut self, field: Field, size: usize, align: usize) -> usize {
        if let Some((_, bytes)) = self.fields.iter().find(|each| each.0 == field) {
            return bytes.start;
        }
        let start = self.fields.last().map_or(0, |last| last.1.end).next_multiple_of(align);
        self.fields.push((field, start..start + size));
        start
    }

    pub fn size(&self) -> usize {
        self.fields.last().map_or(0, |last| last.1.end).max(1).next_multiple_of(8)
    }
}

/// Consecutive blocks of one size along one dimension.
#[derive(Clone, Copy)]
struct Run {
    first: u64,
    blocks: u32,
    threads: u32,
}

impl Code {
    /// The arguments of a launch that need the handle of a texture, and what that must be.
    pub fn textures(&self, args: &[Arg]) -> impl Iterator<Item = (usize, Texture)> {
        self.textures.iter().flat_map(move |(texturing, images)| {
            images
                .iter()
                .filter_map(move |&arg| Some((arg, texturing.texture(args[arg].pointee())?)))
        })
    }

    /// Calls `run` with each grid of a launch that the code's facts admit. There is one, unless the
    /// groups differ in size or are too many for a grid. The grids may run in any order.
    pub fn grids<E>(
        &self,
        launch: &Launch,
        mut run: impl FnMut(Grid) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut end = self.local_bytes;
        let words = launch.args.iter().map(|arg| match *arg {
            Arg::Word(word) => word,
            Arg::Local(size) => {
                end = local_arg_offset(end) + u64::from(size);
                end - u64::from(size)
            }
            _ => arg.memory().address,
        });
        let words: SmallVec<[u64; 16]> = words.collect();
        let shared_bytes = match self.mapping.blocks {
            Blocks::Groups(count @ 2..) => count * self.mapping.room(end, LOCAL_ALIGN),
            _ => self.mapping.room(end, WIDEST),
        };
        let mut params = SmallVec::<[u8; 256]>::from_elem(0, self.params.size());
        let [xs, ys, zs] = self.mapping.runs(&launch.range);
        for z in &zs {
            for (y, x) in ys.iter().flat_map(|y| xs.iter().map(move |x| (y, x))) {
                let runs = [x, y, z];
                self.fill(&mut params, launch, &words, runs.map(|run| run.first));
                let (blocks, threads) = (runs.map(|run| run.blocks), runs.map(|run| run.threads));
                run(Grid { blocks, threads, shared_bytes, params: &params })?;
            }
        }
        Ok(())
    }

    fn fill(&self, params: &mut [u8], launch: &Launch, words: &[u64], first: [u64; 3]) {
        let range = &launch.range;
        for (field, place) in &self.params.fields {
            let word = match *field {
                Field::Arg(index) => words[index],
                Field::WorkDim => range.dimensions.into(),
                Field::Offset(dim) => range.offset[dim],
                Field::GlobalSize(dim) => range.global_size[dim],
                Field::NumGroups(dim) => {
                    range.global_size[dim].div_ceil(range.local_size[dim].into())
                }
                Field::EnqueuedSize(dim) => range.local_size[dim].into(),
                Field::FirstBlock(dim) => first[dim],
                Field::Variables => launch.variables,
                Field::Printf => launch.printf,
            };
            let bytes = match *field {
                Field::Arg(index) if !launch.args[index].pointee().is_empty() => {
                    launch.args[index].pointee()
                }
                _ => &word.to_le_bytes(),
            };
            let size = place.len().min(bytes.len());
            params[place.start..][..size].copy_from_slice(&bytes[..size]);
            if let (Field::Arg(index), Some(_)) = (*field, &self.textures)
                && let Arg::Image { texture, .. } = launch.args[index]
            {
                params[place.start + size..place.end].copy_from_slice(&texture.to_le_bytes());
            }
        }
    }

    /// How work-items become threads, for the log.
    pub fn describe(&self) -> String {
        let Mapping { items: [x, y, z], adjacent, blocks, rounds, skewed } = self.mapping;
        let spacing = match adjacent {
            [true, true, _] => "",
            [false, true, _] => " spread out",
            [true, false, _] => " spread along y",
            [false, false, _] => " spread both ways",
        };
        let rounds = if rounds > 1 { format!(", {rounds} rounds") } else { String::new() };
        let skew = if skewed { ", skewed local memory" } else { "" };
        let blocks = match blocks {
            Blocks::Tiles(Some([x, y, z])) => format!("blocks of {x}x{y}x{z} threads"),
            Blocks::Tiles(None) => "blocks of any shape".into(),
            Blocks::Groups(1) => "a block for each group".into(),
            Blocks::Groups(count) => format!("{count} groups in a block"),
        };
        let textures = if self.textures.is_some() { "textures, " } else { "" };
        format!("{textures}{x}x{y}x{z} work-items{spacing} in a thread, {blocks}{rounds}{skew}")
    }
}

impl Mapping {
    /// A thread for each work-item.
    pub fn plain(blocks: Blocks) -> Self {
        Self { items: [1; 3], adjacent: [true; 3], blocks, rounds: 1, skewed: false }
    }

    /// The shared memory that this much of a group's local memory takes, rounded up.
    pub fn room(&self, bytes: u64, align: u32) -> u32 {
        let skewed = || skew::skewed(local_arg_offset(bytes) as i64) as u32;
        if self.skewed { skewed() } else { bytes as u32 }.next_multiple_of(align)
    }

    /// The work-items that a thread runs at once.
    pub fn count(&self) -> u32 {
        self.items.iter().product()
    }

    /// The shape of every block, if it is known.
    pub fn block(&self, local_size: Option<[u32; 3]>) -> Option<[u32; 3]> {
        match self.blocks {
            Blocks::Tiles(shape) => shape,
            Blocks::Groups(count) => {
                let [x, y, z] =
                    local_size.map(|size| [0, 1, 2].map(|d| size[d] / self.items[d]))?;
                Some([x, y, z * count])
            }
        }
    }

    fn runs(&self, range: &Range) -> [SmallVec<[Run; 2]>; 3] {
        let tile = match self.blocks {
            Blocks::Tiles(shape) => shape.unwrap_or_else(|| tile_for(range.global_size, 256)),
            Blocks::Groups(_) => [1; 3],
        };
        [0, 1, 2].map(|dim| {
            let (size, local) = (range.global_size[dim], range.local_size[dim]);
            let (groups, rest) = (size / u64::from(local), (size % u64::from(local)) as u32);
            let threads = local / self.items[dim];
            let (blocks, threads, rest) = match (self.blocks, dim) {
                (Blocks::Tiles(_), _) => {
                    (size.div_ceil((tile[dim] * self.items[dim]).into()), tile[dim], 0)
                }
                (Blocks::Groups(count), 0) => (groups.div_ceil(count.into()), threads, rest),
                (Blocks::Groups(count), 2) => (groups, threads * count, rest),
                _ => (groups, threads, rest),
            };
            let blocks = if dim == 0 { blocks.div_ceil(self.rounds.into()) } else { blocks };
            let whole = (0..blocks).step_by(MAX_GRID[dim] as usize).map(|first| Run {
                first,
                blocks: (blocks - first).min(MAX_GRID[dim]) as u32,
                threads,
            });
            whole
                .chain((rest > 0).then_some(Run { first: blocks, blocks: 1, threads: rest }))
                .collect()
        })
    }
}

/// The shape of a block of at most `room` threads, for a range of this many threads.
pub(crate) fn tile_for(extent: [u64; 3], mut room: u32) -> [u32; 3] {
    let fitted = extent.map(|size| size.min(1024).next_power_of_two() as u32);
    [0, 1, 2].map(|dim| {
        // Rows of one warp leave room for neighbours in the other dimensions, which share data.
        let later: u32 = fitted[dim + 1..].iter().product();
        let share = if dim == 0 { (room / later).max(crate::WARP) } else { room };
        let size = fitted[dim].min(share).min(MAX_LOCAL_SIZE[dim]);
        room /= size;
        size
    })
}
