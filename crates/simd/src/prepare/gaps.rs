//! Stores back the fields that a work-item read and left alone, where that makes a record whole.
//!
//! Three fields of four take several stores for each lane, and all four take one. An invented store
//! must never undo another's, so two things have to hold:
//!
//! - No instruction of the kernel writes that field, in any record of the buffer.
//! - The work-item has read the field, and the kernel cannot signal to anything outside its launch.
//!   So the host or another kernel could change it meanwhile only by a data race.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use weftcl_ir::inspect::{chain, origin, split_constant};
use weftcl_ir::{BinOp, Block, Cast, FuncId, Function, Op, Space, Table, Type, Value};
use weftcl_opt::Known;
use weftcl_opt::alias::Aliasing;

use crate::analysis::records::{WIDEST, moved_type};
use crate::analysis::{Analysis, Lanes};

const FIELD: i64 = 4;

/// The bytes of one buffer that the kernel may write, which repeat with every record.
struct Written {
    period: i64,
    bytes: FxHashSet<i64>,
}

/// Needs the analysis for a work-group, and `lane_free`, the callees that have no effect. Says
/// whether it added stores, after which loops may not be canonical.
pub fn fill(
    func: &mut Function,
    group: &Analysis,
    known: &Known,
    lane_free: &Table<FuncId, bool>,
) -> bool {
    let flow = &group.flow;
    let is_quiet = |inst: Value| match func.op(inst) {
        Op::Store(access) => !access.volatile,
        Op::Call(callee) => lane_free[callee],
        op => matches!(op, Op::Barrier | Op::SubGroup(_)) || !op.has_effect(),
    };
    if !flow.cfg.insts(func).all(is_quiet) {
        return false;
    }
    let (mut loads, mut found) = (FxHashMap::default(), Vec::new());
    for &block in &flow.cfg.order {
        let mut records: BTreeMap<_, [Option<Value>; 4]> = BTreeMap::new();
        for &inst in &func.blocks[block].insts {
            let Some((base, at)) = field(func, inst) else { continue };
            if matches!(func.op(inst), Op::Load(_)) {
                loads.insert((base, at), (block, inst));
            } else if group.shapes[base].lanes != Lanes::UNIFORM {
                let within = at.rem_euclid(WIDEST);
                records.entry((base, at - within)).or_default()[(within / FIELD) as usize] =
                    Some(inst);
            }
        }
        for ((base, start), stores) in records.into_iter().filter(|(_, it)| is_in_pieces(it)) {
            let gaps = (0..).zip(stores).filter(|(_, store)| store.is_none()).map(|(index, _)| {
                let &(home, load) = loads.get(&(base, start + FIELD * index))?;
                flow.dominators.dominates(home, block).then_some(load)
            });
            found.extend(gaps.collect::<Option<Vec<_>>>().map(|gaps| (block, stores, gaps)));
        }
    }
    if found.is_empty() {
        return false;
    }

    let aliasing = Aliasing::new(func, known);
    let stores: Vec<_> =
        flow.cfg.insts(func).filter(|&inst| matches!(func.op(inst), Op::Store(_))).collect();
    let mut buffers = FxHashMap::default();
    found.retain(|(_, _, gaps)| {
        let written = buffers
            .entry(origin(func, func.args(gaps[0])[0]))
            .or_insert_with(|| Written::new(func, &aliasing, &stores, gaps[0]));
        written.as_ref().is_some_and(|it| !gaps.iter().any(|&load| it.reaches(func, load)))
    });
    found.iter().for_each(|(block, own, gaps)| store_back(func, *block, own, gaps));
    !found.is_empty()
}

/// The pointer and the constant of an access to an aligned field in global memory.
fn field(func: &Function, inst: Value) -> Option<(Value, i64)> {
    let (Op::Load(access) | Op::Store(access)) = func.op(inst) else { return None };
    let (base, at) = split_constant(func, func.args(inst)[0]);
    let is_field = i64::from(moved_type(func, inst).bytes()) == FIELD && at % FIELD == 0;
    (access.space == Space::Global && is_field).then_some((base, at))
}

/// Whether these stores need more than one move for each lane. Two neighbours go as one.
fn is_in_pieces(stores: &[Option<Value>; 4]) -> bool {
    match stores.iter().flatten().count() {
        2 => !stores.windows(2).any(|pair| pair.iter().all(Option::is_some)),
        count => count == 3,
    }
}

/// Puts the new stores after the last of the record's own, and after the loads of their values.
fn store_back(func: &mut Function, block: Block, own: &[Option<Value>], gaps: &[Value]) {
    let insts = &func.blocks[block].insts;
    let is_part = |inst: &Value| own.contains(&Some(*inst)) || gaps.contains(inst);
    let Some(last) = insts.iter().rposition(is_part) else { return };
    let loc = func.values[insts[last]].loc;
    for &load in gaps {
        let Op::Load(access) = func.op(load) else { continue };
        let store = func.new_value(Op::Store(access), Type::Void, &[func.args(load)[0], load], loc);
        func.blocks[block].insts.insert(last + 1, store);
    }
}

impl Written {
    /// For the buffer that `load` reads, unless a store may reach it by some other pointer.
    fn new(func: &Function, aliasing: &Aliasing, stores: &[Value], load: Value) -> Option<Self> {
        let buffer = origin(func, func.args(load)[0]);
        if !func.blocks[Function::ENTRY].params.contains(&buffer) {
            return None;
        }
        let (mut period, mut places) = (0, Vec::new());
        for &store in stores.iter().filter(|&&store| aliasing.may_share_object(store, load)) {
            let (base, at) = split_constant(func, func.args(store)[0]);
            let (root, offsets) = chain(func, base);
            if root != buffer {
                return None;
            }
            period = offsets.iter().map(|&offset| factor(func, offset, 4)).fold(period, gcd);
            places.push((store, at));
        }
        let period = i64::try_from(period).ok().filter(|&period| period > 0)?;
        let bytes = places.into_iter().flat_map(|(store, at)| residues(func, store, at, period));
        Some(Self { period, bytes: bytes.collect() })
    }

    /// Whether a store may write what a load reads. Its pointer must be that of one of the stores.
    fn reaches(&self, func: &Function, load: Value) -> bool {
        let (_, at) = split_constant(func, func.args(load)[0]);
        residues(func, load, at, self.period).any(|byte| self.bytes.contains(&byte))
    }
}

/// Where in their records the bytes of an access at this constant lie.
fn residues(func: &Function, access: Value, at: i64, period: i64) -> impl Iterator<Item = i64> {
    let size = i64::from(moved_type(func, access).bytes());
    (0..size).map(move |byte| at.wrapping_add(byte).rem_euclid(period))
}

/// A number that divides an offset, looking `depth` instructions back.
fn factor(func: &Function, offset: Value, depth: u32) -> u64 {
    let (ty, args) = (func.ty(offset), func.args(offset));
    if let Some(bits) = func.as_const(offset) {
        return ty.signed(bits).unsigned_abs();
    }
    let of = |index: usize| factor(func, args[index], depth - 1);
    let product = |a: u64, b: u64| a.checked_mul(b).unwrap_or(1);
    match func.op(offset) {
        _ if depth == 0 => 1,
        Op::Binary(BinOp::Mul) => product(of(0), of(1)),
        Op::Binary(BinOp::Shl) => {
            product(of(0), 1 << func.as_const(args[1]).map_or(0, |by| by % u64::from(ty.bits())))
        }
        // A narrow number may have wrapped, which only powers of two survive.
        Op::Cast(Cast::SExt | Cast::ZExt) => 1 << of(0).trailing_zeros().min(31),
        _ => 1,
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
