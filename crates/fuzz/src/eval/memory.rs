//! The evaluator's memory, which notices stray addresses, uninitialised reads and data races.
//!
//! Buffers are sparse and have no size in advance: each ends up just as large as the launch needs.
//! Work-groups run one after another, so it is enough to remember the first access of each kind to a
//! byte, and who has made one since the last barrier.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::Checked;
use crate::ast::AtomicOp;
use crate::rng::Rng;
use crate::types::{Scalar, Space, Ty};

/// An address is an object's number above an offset of this many bits.
pub const OFFSET_BITS: u32 = 40;
/// Large enough for a 32-bit index that has wrapped.
const LARGEST_BUFFER: u64 = 1 << 36;
/// No scalar straddles two lines.
const LINE: u64 = 16;
/// The unit in which buffers are filled and compared.
const CHUNK: u64 = 256;
/// Buffers up to this size are compared whole, and larger ones around what was touched.
const DENSE: u64 = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// Accesses by the same operation on the same type commute.
    Atomic(AtomicOp, Scalar),
}

#[derive(Clone, Copy)]
struct Mark {
    first_epoch: u32,
    epoch: u32,
    /// `u32::MAX` stands for several.
    item: u32,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    byte: Option<u8>,
    /// For reads, writes and atomics.
    marks: [Option<Mark>; 3],
    atomic: Option<Access>,
}

/// What a buffer holds at first.
#[derive(Clone)]
pub struct Contents {
    pub element: Ty,
    pub seed: u64,
}

impl Contents {
    fn bytes(&self, start: u64, length: u64) -> Vec<u8> {
        let (size, leaves) = (self.element.size(), self.element.leaves());
        let style = Rng::new(self.seed, 0).below(4);
        let elements = start / size..(start + length).div_ceil(size);
        let mut bytes = vec![0; ((elements.end - elements.start) * size) as usize];
        for (index, element) in elements.zip(bytes.chunks_mut(size as usize)) {
            // Long runs of one value make data-dependent branches go one way for a whole vector.
            let mut rng = Rng::new(self.seed, if style == 0 { index / 37 } else { index });
            for &(offset, scalar) in &leaves {
                let bits = match style {
                    _ if scalar.is_float() => {
                        scalar.round((rng.below(4001) as f64 - 1000.0) / 75.0)
                    }
                    1 => rng.below(12),
                    _ => rng.bits(),
                };
                let width = scalar.bytes() as usize;
                element[offset as usize..][..width].copy_from_slice(&bits.to_le_bytes()[..width]);
            }
        }
        bytes[(start % size) as usize..][..length as usize].to_vec()
    }
}

/// Memory that several work-items can reach.
struct Shared {
    lines: FxHashMap<u64, Box<[Cell; LINE as usize]>>,
    /// Present for buffers.
    contents: Option<Contents>,
    limit: u64,
    end: u64,
    align: u64,
}

enum Object {
    Private(Vec<Option<u8>>),
    Shared(Shared),
}

/// A piece of a buffer before and after the launch. Padding may come out as anything.
pub struct Chunk {
    pub offset: u64,
    pub before: Vec<u8>,
    pub after: Vec<Option<u8>>,
}

pub struct Buffer {
    pub size: u64,
    pub chunks: Vec<Chunk>,
}

#[derive(Default)]
pub struct Memory {
    objects: Vec<Object>,
    /// Counts barriers and work-groups.
    epoch: u32,
    group_epoch: u32,
    /// The work-item that is running.
    pub item: u32,
}

impl Memory {
    /// Gives the address of a new, uninitialised variable.
    pub fn variable(&mut self, space: Space, size: u64) -> u64 {
        match space {
            Space::Local => self.shared(None, size),
            _ => self.push(Object::Private(vec![None; size as usize])),
        }
    }

    pub fn buffer(&mut self, contents: Contents) -> u64 {
        self.shared(Some(contents), LARGEST_BUFFER)
    }

    fn shared(&mut self, contents: Option<Contents>, limit: u64) -> u64 {
        let align = contents.as_ref().map_or(1, |contents| contents.element.align());
        self.push(Object::Shared(Shared {
            lines: Default::default(),
            contents,
            limit,
            end: 1,
            align,
        }))
    }

    fn push(&mut self, object: Object) -> u64 {
        self.objects.push(object);
        (self.objects.len() as u64 - 1) << OFFSET_BITS
    }

    pub fn object_count(&self) -> usize {
        self.objects.len()
    }

    /// Starts a work-group, and frees all but the first `keep` objects.
    pub fn next_group(&mut self, keep: usize) {
        self.objects.truncate(keep);
        self.barrier();
        self.group_epoch = self.epoch;
    }

    pub fn barrier(&mut self) {
        self.epoch += 1;
    }

    /// Notes that an address is formed or used with this alignment.
    pub fn require(&mut self, address: u64, align: u64) -> Checked<()> {
        let offset = address % (1 << OFFSET_BITS);
        if let Object::Shared(shared) = &mut self.objects[(address >> OFFSET_BITS) as usize] {
            shared.align = shared.align.max(align);
        }
        if offset.is_multiple_of(align) { Ok(()) } else { Err("misaligned address") }
    }

    /// Calls `visit` on each of `size` bytes that lie within one line.
    fn touch(
        &mut self,
        address: u64,
        size: u64,
        access: Access,
        visit: &mut dyn FnMut(&mut Option<u8>),
    ) -> Checked<()> {
        let offset = address % (1 << OFFSET_BITS);
        let shared = match &mut self.objects[(address >> OFFSET_BITS) as usize] {
            Object::Private(bytes) => {
                let range = offset as usize..(offset + size) as usize;
                bytes.get_mut(range).ok_or("out of bounds")?.iter_mut().for_each(visit);
                return Ok(());
            }
            Object::Shared(shared) if offset + size > shared.limit => return Err("out of bounds"),
            Object::Shared(shared) => shared,
        };
        shared.end = shared.end.max(offset + size);
        let line = shared.lines.entry(offset / LINE).or_insert_with(|| {
            let bytes = shared.contents.as_ref().map(|all| all.bytes(offset / LINE * LINE, LINE));
            let cell = |at| Cell { byte: bytes.as_ref().map(|all| all[at]), ..Cell::default() };
            Box::new(std::array::from_fn(cell))
        });
        let (epoch, item) = (self.epoch, self.item);
        let own = match access {
            Access::Read => 0,
            Access::Write => 1,
            Access::Atomic(..) => 2,
        };
        for cell in &mut line[(offset % LINE) as usize..][..size as usize] {
            for (kind, mark) in cell.marks.iter().enumerate() {
                let Some(mark) = mark else { continue };
                let unordered =
                    mark.first_epoch < self.group_epoch || mark.epoch == epoch && mark.item != item;
                if unordered && (kind != own || access == Access::Write) {
                    return Err("data race");
                }
            }
            if own == 2 && *cell.atomic.get_or_insert(access) != access {
                return Err("atomics that do not commute");
            }
            let mark = cell.marks[own].get_or_insert(Mark { first_epoch: epoch, epoch, item });
            if mark.epoch != epoch {
                (mark.epoch, mark.item) = (epoch, item);
            } else if mark.item != item {
                mark.item = u32::MAX;
            }
            visit(&mut cell.byte);
        }
        Ok(())
    }

    pub fn read(&mut self, address: u64, ty: Scalar, access: Access) -> Checked<u64> {
        let (mut bits, mut shift, mut defined) = (0, 0, true);
        self.touch(address, ty.bytes(), access, &mut |byte| {
            defined &= byte.is_some();
            bits |= u64::from(byte.unwrap_or(0)) << shift;
            shift += 8;
        })?;
        if defined { Ok(bits) } else { Err("uninitialised read") }
    }

    pub fn write(
        &mut self,
        address: u64,
        ty: Scalar,
        mut bits: u64,
        access: Access,
    ) -> Checked<()> {
        self.touch(address, ty.bytes(), access, &mut |byte| {
            *byte = Some(bits as u8);
            bits >>= 8;
        })
    }

    /// Touches the bytes of a whole object, padding included. Writing makes them unspecified.
    pub fn cover(&mut self, address: u64, size: u64, access: Access) -> Checked<()> {
        let mut visit = |byte: &mut Option<u8>| *byte = byte.filter(|_| access == Access::Read);
        (address..address + size).try_for_each(|at| self.touch(at, 1, access, &mut visit))
    }

    /// The state of a buffer that has at least `least` bytes.
    pub fn outcome(&self, address: u64, least: u64) -> Buffer {
        let Object::Shared(shared @ Shared { contents: Some(contents), .. }) =
            &self.objects[(address >> OFFSET_BITS) as usize]
        else {
            panic!("not a buffer");
        };
        let size = shared.end.max(least).next_multiple_of(shared.align);
        let mut wanted = BTreeSet::from_iter(shared.lines.keys().map(|line| line * LINE / CHUNK));
        if size <= DENSE {
            wanted.extend(0..size.div_ceil(CHUNK));
        }
        let chunks = wanted.into_iter().map(|chunk| {
            let offset = chunk * CHUNK;
            let before = contents.bytes(offset, CHUNK.min(size - offset));
            let mut after = Vec::from_iter(before.iter().copied().map(Some));
            for (line, bytes) in (offset / LINE..).zip(after.chunks_mut(LINE as usize)) {
                let cells = shared.lines.get(&line).into_iter().flat_map(|cells| cells.iter());
                bytes.iter_mut().zip(cells).for_each(|(byte, cell)| *byte = cell.byte);
            }
            Chunk { offset, before, after }
        });
        Buffer { size, chunks: chunks.collect() }
    }
}
