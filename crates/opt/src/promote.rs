//! Moves private objects into SSA values.
//!
//! A slot qualifies if its address is only ever moved by constants and accessed. It is cut into
//! pieces of up to eight bytes, each a variable. Accesses that disagree about the cuts are put
//! together with shifts and bit casts, which folding mostly takes away again.
//!
//! `volatile` makes no difference here, since nothing else can see such a slot. Kernels use it to
//! steer a GPU's register allocation, and in memory an index would lose its stride.

use std::ops::Range;

use weftcl_ir::cfg::Cfg;
use weftcl_ir::{BinOp, Builder, Cast, Function, Op, Slot, Table, Type, Value};

use crate::edit::Replacements;
use crate::ssa::{Current, Variable, rename};

/// Some bytes of a slot, as an access or a variable sees them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Piece {
    slot: Slot,
    start: i64,
    ty: Type,
}

impl Piece {
    fn end(self) -> i64 {
        self.start + i64::from(self.ty.bytes())
    }

    fn covers(self, other: Self) -> bool {
        self.start <= other.start && other.end() <= self.end()
    }
}

/// Says whether any slot went. Leaves dead addresses and parameters behind.
pub fn promote(func: &mut Function) -> bool {
    if func.slots.is_empty() {
        return false;
    }
    let cfg = Cfg::new(func);
    let accesses = find_accesses(func, &cfg);
    let mut sorted: Vec<Piece> = accesses.values().flatten().copied().collect();
    if sorted.is_empty() {
        return false;
    }
    sorted.sort_unstable();
    let pieces = cut(&sorted);
    let variables = find_variables(func, &cfg, &accesses, &pieces);

    let mut replacements = Replacements::new(func);
    rename(func, &cfg, &variables, |func, block, current| {
        let mut builder = Builder::at(func, block);
        for inst in std::mem::take(&mut builder.func.blocks[block].insts) {
            let Some(access) = accesses[inst] else {
                builder.func.blocks[block].insts.push(inst);
                continue;
            };
            builder.loc = builder.func.values[inst].loc;
            match builder.func.args(inst).get(1) {
                Some(&value) => {
                    write(&mut builder, current, &pieces, access, replacements.get(value))
                }
                None => replacements.set(inst, read(&mut builder, current, &pieces, access)),
            }
        }
    });
    replacements.apply(func);
    true
}

/// What each load and store of a qualifying slot touches.
fn find_accesses(func: &Function, cfg: &Cfg) -> Table<Value, Option<Piece>> {
    let mut pointers: Table<Value, Option<(Slot, i32)>> = Table::filled(func.values.len(), None);
    let mut accesses = Table::filled(func.values.len(), None);
    let mut stays = Table::filled(func.slots.len(), false);
    for &block in &cfg.order {
        for &inst in &func.blocks[block].insts {
            let args = func.args(inst);
            let first = args.first().and_then(|&arg| pointers[arg]);
            match (func.op(inst), first) {
                (Op::SlotAddr(slot), _) => pointers[inst] = Some((slot, 0)),
                (Op::Binary(BinOp::PtrAdd), Some((slot, offset))) => {
                    let step =
                        func.as_const(args[1]).and_then(|bits| i32::try_from(bits as i64).ok());
                    pointers[inst] = step.and_then(|step| Some((slot, offset.checked_add(step)?)));
                }
                (Op::Load(_) | Op::Store(_), Some((slot, offset))) => {
                    let ty = func.ty(*args.get(1).unwrap_or(&inst));
                    accesses[inst] = Some(Piece { slot, start: offset.into(), ty });
                }
                _ => {}
            }
            let understood = usize::from(pointers[inst].is_some() || accesses[inst].is_some());
            for (slot, _) in args.iter().skip(understood).filter_map(|&arg| pointers[arg]) {
                stays[slot] = true;
            }
        }
        for (slot, _) in func.blocks[block].term.uses().filter_map(|value| pointers[value]) {
            stays[slot] = true;
        }
    }
    for access in accesses.values_mut() {
        *access = access.filter(|piece| !stays[piece.slot]);
    }
    accesses
}

/// Chooses disjoint pieces that cover the sorted accesses.
fn cut(mut accesses: &[Piece]) -> Vec<Piece> {
    let mut pieces = Vec::new();
    while let Some(&first) = accesses.first() {
        let mut end = first.end();
        let overlapping = accesses.iter().take_while(|access| {
            let overlaps = access.slot == first.slot && access.start < end;
            end = if overlaps { end.max(access.end()) } else { end };
            overlaps
        });
        let (cluster, rest) = accesses.split_at(overlapping.count());
        if cluster.last() == Some(&first) {
            pieces.push(first);
        } else {
            cut_cluster(cluster, end, &mut pieces);
        }
        accesses = rest;
    }
    pieces
}

/// Accesses vote for a cut at their ends and against one inside them. Floats count for more,
/// because shifting them is dear.
fn cut_cluster(cluster: &[Piece], end: i64, pieces: &mut Vec<Piece>) {
    let Piece { slot, start: origin, .. } = cluster[0];
    let mut votes = vec![0i64; (end - origin) as usize + 1];
    for access in cluster {
        let weight = if access.ty.is_float() { 16 } else { 1 };
        let (from, to) = ((access.start - origin) as usize, (access.end() - origin) as usize);
        votes[from] += weight;
        votes[to] += weight;
        votes[from + 1..to].iter_mut().for_each(|vote| *vote -= weight);
    }
    let mut start = origin;
    while start < end {
        let is_cut = |at: i64| at == end || votes[(at - origin) as usize] >= 0;
        let room = (1..8u32).find(|&bytes| is_cut(start + i64::from(bytes))).unwrap_or(8);
        let int = Type::int(1 << room.ilog2()).unwrap_or(Type::I8);
        let float = [Type::F32, Type::F64].into_iter().find(|&ty| {
            ty.as_int() == int && cluster.binary_search(&Piece { slot, start, ty }).is_ok()
        });
        pieces.push(Piece { slot, start, ty: float.unwrap_or(int) });
        start += i64::from(int.bytes());
    }
}

/// The indices of the pieces that an access overlaps.
fn overlapped(pieces: &[Piece], access: Piece) -> Range<usize> {
    let first = pieces.partition_point(|p| (p.slot, p.end()) <= (access.slot, access.start));
    let within = |piece: &&Piece| piece.slot == access.slot && piece.start < access.end();
    first..first + pieces[first..].iter().take_while(within).count()
}

fn find_variables(
    func: &Function,
    cfg: &Cfg,
    accesses: &Table<Value, Option<Piece>>,
    pieces: &[Piece],
) -> Vec<Variable> {
    let blank = |piece: &Piece| Variable { ty: piece.ty, blocks: Vec::new(), readers: None };
    let mut variables: Vec<Variable> = pieces.iter().map(blank).collect();
    for &block in &cfg.order {
        for &inst in &func.blocks[block].insts {
            let Some(access) = accesses[inst] else { continue };
            let stores = matches!(func.op(inst), Op::Store(_));
            for index in overlapped(pieces, access) {
                let Variable { blocks, readers, .. } = &mut variables[index];
                if blocks.last() != Some(&block) {
                    if !(stores && access.covers(pieces[index])) {
                        readers.get_or_insert_default().push(block);
                    }
                    blocks.extend(stores.then_some(block));
                }
            }
        }
    }
    variables.iter_mut().filter(|it| it.readers.is_none()).for_each(|it| it.blocks.clear());
    variables
}

fn read(builder: &mut Builder, current: &Current, pieces: &[Piece], access: Piece) -> Value {
    let mut whole = None;
    for index in overlapped(pieces, access) {
        let value = current.get(builder.func, index);
        if pieces[index] == access {
            return value;
        }
        let part = realign(builder, value, pieces[index], access);
        whole = Some(whole.map_or(part, |whole| builder.binary(BinOp::Or, whole, part)));
    }
    let whole = whole.expect("pieces cover every access");
    builder.cast(Cast::Bitcast, access.ty, whole)
}

fn write(
    builder: &mut Builder,
    current: &mut Current,
    pieces: &[Piece],
    access: Piece,
    value: Value,
) {
    for index in overlapped(pieces, access) {
        let piece = pieces[index];
        if piece == access {
            return current.set(index, value);
        }
        let mut bits = realign(builder, value, access, piece);
        if !access.covers(piece) {
            let ones = builder.func.constant(access.ty.as_int(), u64::MAX);
            let written = realign(builder, ones, access, piece);
            let unwritten = builder.not(written);
            let old = current.get(builder.func, index);
            let old = builder.cast(Cast::Bitcast, piece.ty.as_int(), old);
            let kept = builder.binary(BinOp::And, old, unwritten);
            bits = builder.binary(BinOp::Or, kept, bits);
        }
        current.set(index, builder.cast(Cast::Bitcast, piece.ty, bits));
    }
}

/// The bytes of `value`, which lies at `from`, as an integer that lies at `to`; the rest are zero.
fn realign(builder: &mut Builder, value: Value, from: Piece, to: Piece) -> Value {
    let mut bits = builder.cast(Cast::Bitcast, from.ty.as_int(), value);
    if to.start > from.start {
        bits = builder.binary_imm(BinOp::LShr, bits, 8 * (to.start - from.start));
    }
    bits = builder.resize(to.ty.as_int(), bits, false);
    if from.start > to.start {
        bits = builder.binary_imm(BinOp::Shl, bits, 8 * (from.start - to.start));
    }
    bits
}
