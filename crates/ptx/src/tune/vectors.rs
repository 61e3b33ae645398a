//! Finds the loads and stores that can be one wide access.
//!
//! The IR is scalar, so even a `float4` arrives as four accesses. Those of one block that are at
//! constant distances from one pointer are a *run*, until something between them forbids moving
//! them. A wide load happens at its first member, and a wide store at its last.

use rustc_hash::FxHashMap;
use weftcl_ir::BinOp::*;
use weftcl_ir::cfg::Cfg;
use weftcl_ir::{Access, Cast, Function, Op, Space, Type, Value};
use weftcl_opt::Known;
use weftcl_opt::alias::Aliasing;

use crate::analysis::immediate;
use crate::edit::rewrite;
use crate::facts::WIDEST;

/// The most runs that are kept open at once.
const MAX_RUNS: usize = 96;

/// The members of a wide access, by position. A load may have gaps: an aligned access cannot fault
/// if a part of it does not.
type Lanes = Vec<Option<Value>>;

/// A pointer as another and a constant that an address operand can hold.
pub fn split(func: &Function, pointer: Value) -> (Value, i64) {
    let near = |&(_, offset): &(Value, i64)| offset.unsigned_abs() < 1 << 30;
    immediate(func, PtrAdd, pointer).filter(near).unwrap_or((pointer, 0))
}

/// What a load or a store is to the instruction that performs it.
pub enum Part<'a> {
    Alone,
    Leads(&'a [Option<Value>]),
    Absorbed,
}

/// How a kernel's accesses are to be written.
#[derive(Default)]
pub struct Accesses {
    /// The lanes of each leader; none for the other members.
    wide: FxHashMap<Value, Lanes>,
}

impl Accesses {
    pub fn new(func: &Function, known: &Known) -> Self {
        Self { wide: Finder::new(func, known).find(4..=8, &[WIDEST, 8]) }
    }

    pub fn part(&self, inst: Value) -> Part<'_> {
        match self.wide.get(&inst) {
            None => Part::Alone,
            Some(lanes) if lanes.is_empty() => Part::Absorbed,
            Some(lanes) => Part::Leads(lanes),
        }
    }
}

/// Turns neighbouring bytes and halves into words, which can then join into vectors.
pub fn join_into_words(func: &mut Function, known: &Known) {
    let wide = Finder::new(func, known).find(1..=2, &[4, 2]);
    let mut parts = FxHashMap::default();
    rewrite(func, |b, inst| {
        let lanes = wide.get(&inst)?;
        let Some(own) = lanes.iter().position(|&lane| lane == Some(inst)) else {
            return Some(parts.get(&inst).copied().unwrap_or(inst));
        };
        let (access, ty) = access_of(b.func, inst)?;
        let bytes = ty.bytes() * lanes.len() as u32;
        let first = lanes[0].and_then(|first| access_of(b.func, first));
        let align = first.map_or(0, |first| first.0.align).max(bytes as u16);
        let (word, access) = (Type::int(bytes)?, Access { align, ..access });
        let (base, offset) = split(b.func, b.func.args(inst)[0]);
        let address = b.offset(base, offset - i64::from(ty.bytes()) * own as i64);
        let members = (0..).step_by(ty.bits() as usize).zip(lanes);
        let members = members.filter_map(|(shift, lane)| Some((shift, (*lane)?)));
        if let Op::Load(_) = b.func.op(inst) {
            let whole = b.load(word, access, address);
            for (shift, load) in members {
                let moved = b.binary_imm(LShr, whole, shift);
                parts.insert(load, b.cast(Cast::Trunc, ty, moved));
            }
            return parts.get(&inst).copied();
        }
        let whole = members.fold(b.int(word, 0), |whole, (shift, store)| {
            let part = b.cast(Cast::ZExt, word, b.func.args(store)[1]);
            let part = b.binary_imm(Shl, part, shift);
            b.binary(Or, part, whole)
        });
        b.store(access, address, whole);
        Some(inst)
    });
}

/// How a plain load or store touches memory, and the type that it moves.
fn access_of(func: &Function, inst: Value) -> Option<(Access, Type)> {
    let found = match func.op(inst) {
        Op::Load(access) => (access, func.ty(inst)),
        Op::Store(access) => (access, func.ty(func.args(inst)[1])),
        _ => return None,
    };
    Some(found).filter(|found| !found.0.volatile)
}

#[derive(Clone, Copy)]
struct Member {
    inst: Value,
    position: usize,
    access: Access,
    stores: bool,
    bytes: u32,
    base: Value,
    offset: i64,
}

struct Run {
    members: Vec<Member>,
    /// How many of the block's stores came before the first member.
    stores_before: usize,
}

struct Finder<'a> {
    func: &'a Function,
    aliasing: Aliasing,
}

impl<'a> Finder<'a> {
    fn new(func: &'a Function, known: &Known) -> Self {
        Self { func, aliasing: Aliasing::new(func, known) }
    }

    /// The wide accesses of the given sizes, widest first, whose lanes have `lane_bytes`.
    fn find(
        &self,
        lane_bytes: std::ops::RangeInclusive<u32>,
        sizes: &[u32],
    ) -> FxHashMap<Value, Lanes> {
        let mut wide = FxHashMap::default();
        for block in Cfg::new(self.func).order {
            for run in self.runs(&self.func.blocks[block].insts) {
                if run.members.len() > 1 && lane_bytes.contains(&run.members[0].bytes) {
                    cut(run.members, sizes, &mut wide);
                }
            }
        }
        wide
    }

    fn runs(&self, insts: &[Value]) -> Vec<Run> {
        let (mut open, mut closed) = (Vec::<Run>::new(), Vec::new());
        let mut stores: Vec<Member> = Vec::new();
        for (position, &inst) in insts.iter().enumerate() {
            let Some((access, ty)) = access_of(self.func, inst) else {
                if self.func.op(inst).has_effect() {
                    closed.extend(
                        open.extract_if(.., |run| run.members[0].access.space != Space::Constant),
                    );
                }
                continue;
            };
            let (base, offset) = split(self.func, self.func.args(inst)[0]);
            let (is_store, bytes) = (matches!(self.func.op(inst), Op::Store(_)), ty.bytes());
            let new = Member { inst, position, access, stores: is_store, bytes, base, offset };
            let is_own = |run: &Run| {
                let key = |each: Member| (each.base, each.stores, each.bytes, each.access.space);
                key(run.members[0]) == key(new)
            };
            closed.extend(open.extract_if(.., |run| match run.members[0].stores {
                true => run.members.iter().any(|old| self.may_overlap(old, &new, 0)),
                // A store may have been joined by its neighbours, from further up.
                false => {
                    let mut passed = stores[run.stores_before..].iter();
                    is_own(run) && passed.any(|store| self.may_overlap(store, &new, WIDEST))
                }
            }));
            match open.iter_mut().find(|run| is_own(run)) {
                Some(run) => run.members.push(new),
                None => open.push(Run { members: vec![new], stores_before: stores.len() }),
            }
            stores.extend(is_store.then_some(new));
            closed.extend((open.len() > MAX_RUNS).then(|| open.remove(0)));
        }
        closed.into_iter().chain(open).collect()
    }

    /// Whether a store comes within `margin` bytes of another access.
    fn may_overlap(&self, store: &Member, other: &Member, margin: u32) -> bool {
        let distance = other.offset - store.offset;
        let near = (1 - i64::from(other.bytes + margin)..i64::from(store.bytes + margin))
            .contains(&distance);
        other.access.space != Space::Constant
            && self.aliasing.may_share_object(store.inst, other.inst)
            && (store.base != other.base || near)
    }
}

/// Cuts a run into aligned wide accesses.
fn cut(mut members: Vec<Member>, sizes: &[u32], wide: &mut FxHashMap<Value, Lanes>) {
    let anchor = *members.iter().max_by_key(|each| each.access.align).expect("no run is empty");
    let (bytes, align) = (i64::from(anchor.bytes), u32::from(anchor.access.align));
    members.retain(|each| (each.offset - anchor.offset) % bytes == 0);
    members.sort_by_key(|each| each.offset);
    members.dedup_by_key(|each| each.offset);
    for size in sizes.iter().filter(|&&size| size <= align).map(|&size| i64::from(size)) {
        let (count, cell) = ((size / bytes) as usize, |each: &Member| each.offset - anchor.offset);
        // A gap in a vector costs a register, but one in a word costs nothing.
        let least = match anchor.stores {
            true => count,
            false if size <= 4 => 2,
            false => count - count / 4,
        };
        let chunks = members.chunk_by(|a, b| cell(a).div_euclid(size) == cell(b).div_euclid(size));
        for chunk in chunks.filter(|chunk| chunk.len() >= least.max(2)) {
            let mut lanes = vec![None; count];
            for member in chunk {
                lanes[(cell(member).rem_euclid(size) / bytes) as usize] = Some(member.inst);
                wide.insert(member.inst, Lanes::new());
            }
            let rank = |each: &&Member| if anchor.stores { !each.position } else { each.position };
            wide.extend(chunk.iter().min_by_key(rank).map(|leader| (leader.inst, lanes)));
        }
        members.retain(|each| !wide.contains_key(&each.inst));
    }
}
