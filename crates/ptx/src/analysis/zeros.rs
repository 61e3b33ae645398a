//! How many low bits of each integer are certainly zero: for a pointer, its alignment.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::{ArgKind, BinOp, Cast, Entity, Function, Op, Space, Table, Value};

use crate::code::Field;
use crate::emit::slot_align;
use crate::facts::WIDEST;
use crate::kernel::{LOCAL_ALIGN, args};
use crate::machine::Machine;

const ALIGNED: u32 = WIDEST.ilog2();

pub struct Zeros {
    counts: Table<Value, u32>,
    /// Whether the launch's buffers and pixels are aligned.
    aligned: bool,
}

impl Zeros {
    pub fn new(func: &Function, aligned: bool) -> Self {
        let mut this = Self { counts: Table::filled(func.values.len(), u64::BITS), aligned };
        for (index, &param) in func.blocks[Function::ENTRY].params.iter().enumerate() {
            this.counts[param] = match args(func).get(index).map(|arg| arg.kind) {
                Some(ArgKind::Bytes { .. } | ArgKind::Image(..)) => ALIGNED,
                Some(ArgKind::Pointer(space)) if aligned && space != Space::Local => ALIGNED,
                _ => 0,
            };
        }
        let (cfg, mut changed) = (Cfg::new(func), true);
        while std::mem::take(&mut changed) {
            for &block in &cfg.order {
                for &inst in &func.blocks[block].insts {
                    this.counts[inst] = this.derive(func, inst);
                }
                for edge in func.blocks[block].term.edges() {
                    for (&arg, &param) in edge.args.iter().zip(&func.blocks[edge.to].params) {
                        let count = this.of(func, arg).min(this.counts[param]);
                        let lowered = std::mem::replace(&mut this.counts[param], count) != count;
                        changed |= lowered && cfg.position(edge.to) <= cfg.position(block);
                    }
                }
            }
        }
        this
    }

    /// Also answers for instructions that were made since.
    pub fn of(&self, func: &Function, value: Value) -> u32 {
        match (func.as_const(value), self.counts.get(value)) {
            (Some(bits), _) => bits.trailing_zeros(),
            (_, Some(&count)) => count,
            _ => self.derive(func, value),
        }
    }

    /// Takes in the instructions that were made since, so that asking about them stays quick.
    pub fn catch_up(&mut self, func: &Function) {
        for index in self.counts.len()..func.values.len() {
            let count = self.of(func, Value::new(index));
            self.counts.push(count);
        }
    }

    fn derive(&self, func: &Function, inst: Value) -> u32 {
        use BinOp::*;
        let operands = func.args(inst);
        let of = |index: usize| self.of(func, operands[index]);
        let count = || func.as_const(operands[1]).map(|count| count as u32 % func.ty(inst).bits());
        let zeros = match func.op(inst) {
            Op::Binary(Add | PtrAdd | Sub | Or | Xor | SMin | SMax | UMin | UMax) => {
                of(0).min(of(1))
            }
            Op::Binary(And) => of(0).max(of(1)),
            Op::Binary(Mul) => of(0) + of(1),
            Op::Binary(Shl) => of(0) + count().unwrap_or(0),
            Op::Binary(LShr | AShr) => count().map_or(0, |count| of(0).saturating_sub(count)),
            Op::Cast(Cast::Trunc | Cast::ZExt | Cast::SExt) => of(0),
            Op::Select => of(1).min(of(2)),
            Op::SlotAddr(slot) => slot_align(func.slots[slot].size).ilog2(),
            Op::Load(_) if self.aligned && is_pixels(func, inst) => ALIGNED,
            op => match Machine::of(op) {
                Some(Machine::Field(Field::Variables)) => crate::Variables::LEAST_ALIGN.ilog2(),
                Some(Machine::SharedStart) => LOCAL_ALIGN.ilog2(),
                Some(Machine::FromShared) => of(0).min(LOCAL_ALIGN.ilog2()),
                _ => 0,
            },
        };
        zeros.min(u64::BITS)
    }
}

/// Which of a kernel's arguments a value is.
pub fn argument(func: &Function, value: Value) -> Option<(usize, ArgKind)> {
    let index = func.blocks[Function::ENTRY].params.iter().position(|&param| param == value)?;
    Some((index, args(func).get(index)?.kind))
}

/// Whether a value is the address of an image's first texel, which its descriptor starts with.
pub fn is_pixels(func: &Function, value: Value) -> bool {
    matches!(func.op(value), Op::Load(_))
        && func.ty(value) == weftcl_ir::Type::PTR
        && matches!(argument(func, func.args(value)[0]), Some((_, ArgKind::Image(..))))
}
