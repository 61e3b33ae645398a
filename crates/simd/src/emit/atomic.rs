//! Atomics and fences. Lanes make their atomics one by one, unless they share an address: see
//! [`together`](super::together).

use weftcl_ir::{Atomic, AtomicOp, BinOp, Cmp, Order, Scope, Space, Type, Value};

use super::body::Body;
use super::memory::Place;
use super::text::{Code, Odds};
use crate::analysis::Lanes;
use crate::plan::buffers::Use;

/// One vector's part of an atomic.
pub(super) struct Update<'a> {
    pub atomic: Atomic,
    pub ty: Type,
    pub lanes: u32,
    pub mask: Option<&'a str>,
    /// Vectors: none for a load, two for a compare-and-swap, and otherwise one.
    pub operands: &'a [String],
    /// Whether it goes to the thread's table of sums.
    pub is_summed: bool,
}

impl Body<'_, '_> {
    pub(super) fn fence(&mut self, order: Order, scope: Scope) {
        // One thread runs a work-group, and the IR's order of accesses is kept by the processor.
        if scope >= Scope::Device {
            let order = if order == Order::Relaxed { Order::AcqRel } else { order };
            self.code.line(format_args!("fence {order}"));
        }
    }

    pub(super) fn atomic(&mut self, inst: Value, atomic: Atomic) {
        let (args, lanes) = (self.func.args(inst), self.tile.width);
        let ty = args.get(1).map_or(self.func.ty(inst), |&value| self.func.ty(value));
        let address = self.address(inst, atomic.space);
        let is_summed = self.context.sums() == Some(ty) && self.is_deferred(inst, Use::Sums(ty));
        let in_line = atomic.space == Space::Local && self.context.gathers_in_place;
        for (row, index) in self.vectors(self.unknown) {
            let place = self.place(&address, row, index);
            let operands: Vec<_> =
                args[1..].iter().map(|&arg| self.vector(arg, row, index)).collect();
            let mask = self.mask_for(Some(row), index);
            let update =
                Update { atomic, ty, lanes, mask: mask.as_deref(), operands: &operands, is_summed };
            let guess = (address.shape.lanes == Lanes::Likely(0) && lanes > 1)
                .then(|| self.guess(&address, 0, row, index));
            let code = &mut self.code;
            let result = match (&place, guess) {
                (Place::Strided { first, .. }, _) if lanes == 1 => update.lane(code, first, "0"),
                (Place::Strided { first, stride: 0 }, _) => update.together(code, first),
                (_, Some((Place::Strided { first, .. }, agree))) => {
                    let (is_shared, text) = (code.all(lanes, &[agree]), code.ty(ty, lanes));
                    let arm = &mut |code: &mut Code, is_shared| match is_shared {
                        true => vec![update.together(code, &first)],
                        false => vec![update.in_loop(code, &place)],
                    };
                    code.either((&is_shared, Odds::Likely), &|_| text.clone(), arm).remove(0)
                }
                _ if in_line => update.in_line(code, &place),
                _ => update.in_loop(code, &place),
            };
            self.forms[inst].push(result);
        }
    }
}

impl Update<'_> {
    /// Makes the atomic once, with these scalars; gives the value found.
    pub fn once(&self, code: &mut Code, pointer: &str, operands: &[String]) -> String {
        if !self.is_summed {
            return code.atomic(self.atomic, self.ty, pointer, operands);
        }
        code.add_to_sums(self.ty, pointer, &operands[0]);
        "0".into()
    }

    fn lane(&self, code: &mut Code, pointer: &str, lane: &str) -> String {
        let scalar = |vector: &String| code.extract(self.ty, self.lanes, vector, lane);
        let operands: Vec<_> = self.operands.iter().map(scalar).collect();
        self.once(code, pointer, &operands)
    }

    /// Spells out each lane's atomic, for when all are active.
    fn in_line(&self, code: &mut Code, place: &Place) -> String {
        let text = code.ty(self.ty, self.lanes);
        let every = |code: &mut Code| {
            let pointers = code.pointers(self.lanes, place, None);
            let found =
                (0..).zip(&pointers).map(|(lane, at)| self.lane(code, at, &format!("{lane}")));
            let found: Vec<_> = found.collect();
            code.vector_of(self.ty, &found)
        };
        let Some(mask) = self.mask else { return every(code) };
        let all = code.all(self.lanes, &[mask.into()]);
        let arm = &mut |code: &mut Code, all| {
            vec![if all { every(code) } else { self.in_loop(code, place) }]
        };
        code.either((&all, Odds::Likely), &|_| text.clone(), arm).remove(0)
    }

    fn in_loop(&self, code: &mut Code, place: &Place) -> String {
        let addresses = code.addresses(self.lanes, place);
        code.each_lane(self.ty, self.lanes, self.mask, &mut |code, lane| {
            let address = code.extract(Type::I64, self.lanes, &addresses, lane);
            let pointer = code.pure(format!("inttoptr i64 {address} to ptr"));
            self.lane(code, &pointer, lane)
        })
    }
}

/// LLVM's name for an atomic that combines integers, and the operation that it applies.
pub(super) fn combining(op: AtomicOp) -> Option<(&'static str, BinOp)> {
    Some(match op {
        AtomicOp::Add => ("add", BinOp::Add),
        AtomicOp::Sub => ("sub", BinOp::Sub),
        AtomicOp::And => ("and", BinOp::And),
        AtomicOp::Or => ("or", BinOp::Or),
        AtomicOp::Xor => ("xor", BinOp::Xor),
        AtomicOp::SMin => ("min", BinOp::SMin),
        AtomicOp::SMax => ("max", BinOp::SMax),
        AtomicOp::UMin => ("umin", BinOp::UMin),
        AtomicOp::UMax => ("umax", BinOp::UMax),
        _ => return None,
    })
}

/// The float whose bits an atomic sum holds in `ty`.
pub(super) fn float_in(ty: Type) -> Type {
    if ty == Type::I32 { Type::F32 } else { Type::F64 }
}

impl Code<'_> {
    /// One atomic operation; gives the value found. Local memory belongs to one thread, and needs
    /// no lock.
    pub(super) fn atomic(
        &mut self,
        atomic: Atomic,
        ty: Type,
        pointer: &str,
        operands: &[String],
    ) -> String {
        let (op, align) = (atomic.op, ty.bytes());
        if atomic.space == Space::Local {
            let found = self.inst(format_args!("load {ty}, ptr {pointer}"));
            if op != AtomicOp::Load {
                let new = self.updated(op, ty, &found, operands);
                self.line(format_args!("store {ty} {new}, ptr {pointer}"));
            }
            return found;
        }
        let operand = operands.first().map_or("0", String::as_str);
        match op {
            AtomicOp::Load => {
                self.inst(format_args!("load atomic {ty}, ptr {pointer} seq_cst, align {align}"))
            }
            AtomicOp::Store => {
                let order = if atomic.order == Order::SeqCst { "seq_cst" } else { "release" };
                self.line(format_args!(
                    "store atomic {ty} {operand}, ptr {pointer} {order}, align {align}"
                ));
                "0".into()
            }
            AtomicOp::CmpXchg => {
                let new = &operands[1];
                let pair = self.inst(format_args!(
                    "cmpxchg ptr {pointer}, {ty} {operand}, {ty} {new} seq_cst seq_cst"
                ));
                self.inst(format_args!("extractvalue {{ {ty}, i1 }} {pair}, 0"))
            }
            AtomicOp::FAdd => {
                let float = float_in(ty);
                let (amount, name) =
                    (self.convert("bitcast", ty, float, 1, operand), self.ty(float, 1));
                let found = self
                    .inst(format_args!("atomicrmw fadd ptr {pointer}, {name} {amount} seq_cst"));
                self.convert("bitcast", float, ty, 1, &found)
            }
            _ => {
                let name = combining(op).map_or("xchg", |(name, _)| name);
                self.inst(format_args!("atomicrmw {name} ptr {pointer}, {ty} {operand} seq_cst"))
            }
        }
    }

    /// What an atomic other than a load leaves in the place of `found`.
    pub(super) fn updated(
        &mut self,
        op: AtomicOp,
        ty: Type,
        found: &str,
        operands: &[String],
    ) -> String {
        let operand = operands[0].as_str();
        match (op, combining(op)) {
            (_, Some((_, binary))) => self.binary(binary, ty, 1, (found, operand), None),
            (AtomicOp::CmpXchg, _) => {
                let same = self.compare(Cmp::Eq, ty, 1, found, operand);
                self.select(ty, 1, &same, &operands[1], found)
            }
            (AtomicOp::FAdd, _) => {
                let float = float_in(ty);
                let [a, b] = [found, operand].map(|x| self.convert("bitcast", ty, float, 1, x));
                let sum = self.binary(BinOp::FAdd, float, 1, (&a, &b), None);
                self.convert("bitcast", float, ty, 1, &sum)
            }
            _ => operand.into(),
        }
    }
}
