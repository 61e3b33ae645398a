//! Loads, stores, atomics and fences.

use weftcl_ir::inspect::origin;
use weftcl_ir::{Access, ArgKind, Atomic, AtomicOp, Cast, Op, Order, Scope, Space, Type, Value};

use super::operand::{Class, Operand};
use super::{Writer, put};
use crate::analysis::zeros::{argument, is_pixels};
use crate::machine::Machine;
use crate::tune::vectors::{Part, split};

/// The type with which a value is loaded or stored.
pub fn stored(ty: Type) -> &'static str {
    match ty {
        Type::F32 | Type::F64 => ty.name(),
        Type::I64 => "u64",
        Type::I16 => "u16",
        Type::I8 => "u8",
        _ => "u32",
    }
}

fn scope_name(scope: Scope) -> &'static str {
    match scope {
        Scope::WorkItem | Scope::SubGroup | Scope::WorkGroup => "cta",
        Scope::Device => "gpu",
        Scope::System => "sys",
    }
}

fn travels_with_launch(kind: ArgKind) -> bool {
    matches!(kind, ArgKind::Bytes { .. } | ArgKind::Image(..))
}

impl Writer<'_> {
    /// The state space of an access, as a modifier, and its address operand, moved by `shift`.
    fn address(&mut self, space: Space, pointer: Value, shift: i64) -> (&'static str, String) {
        let (base, offset) = split(self.func, pointer);
        let offset = offset + shift;
        let (name, register) = match space {
            Space::Global => (".global", self.register(base)),
            Space::Generic => ("", self.register(base)),
            Space::Constant => match argument(self.func, base) {
                Some((index, kind)) if travels_with_launch(kind) => {
                    return (
                        ".param",
                        format!("[params+{}]", self.place_arg(index) as i64 + offset),
                    );
                }
                _ if self.is_in_global_memory(base) => (".global.nc", self.register(base)),
                _ => ("", self.register(base)),
            },
            Space::Local if Machine::of(self.func.op(base)) == Some(Machine::FromShared) => {
                (".shared", self.register(self.func.args(base)[0]))
            }
            Space::Local => (".shared", self.in_state_space("shared", base)),
            Space::Private => match self.func.op(base) {
                Op::SlotAddr(slot) => return (".local", format!("[{slot}+{offset}]")),
                _ => (".local", self.in_state_space("local", base)),
            },
        };
        (name, format!("[{register}+{offset}]"))
    }

    fn in_state_space(&mut self, name: &str, pointer: Value) -> Operand {
        let (generic, address) = (self.register(pointer), self.scratch(Class::B64));
        put!(self, "cvta.to.{name}.u64 {address}, {generic}");
        address
    }

    /// Whether a constant pointer cannot lead into the entry's parameter.
    fn is_in_global_memory(&self, pointer: Value) -> bool {
        let origin = origin(self.func, pointer);
        let mut args = crate::kernel::args(&self.unit.module.functions[self.unit.kernel]).iter();
        match argument(self.func, origin) {
            Some((_, kind)) => !travels_with_launch(kind),
            None if matches!(self.func.op(origin), Op::Machine(_))
                || is_pixels(self.func, origin) =>
            {
                true
            }
            None => !args.any(|arg| travels_with_launch(arg.kind)),
        }
    }

    /// The access that an instruction is part of. Those of called functions are on their own.
    fn part(&self, inst: Value) -> Part<'_> {
        if self.func.kernel.is_some() { self.unit.accesses.part(inst) } else { Part::Alone }
    }

    pub(super) fn load(&mut self, access: Access, inst: Value) {
        let (ty, pointer) = (self.ty(inst), self.func.args(inst)[0]);
        let (shape, to, shift) = match self.part(inst) {
            Part::Alone if !self.used[inst] && !access.volatile => return,
            Part::Alone => (format!(".{}", stored(ty)), self.def(inst).to_string(), 0),
            Part::Absorbed => return,
            Part::Leads(lanes) => {
                let lanes = lanes.to_vec();
                let registers = lanes.iter().map(|lane| match lane {
                    Some(load) => self.def(*load),
                    None => self.scratch(Class::of(ty)),
                });
                let registers: Vec<_> = registers.collect();
                vector(&registers, ty, lanes.iter().position(|&lane| lane == Some(inst)))
            }
        };
        let (space, address) = self.address(access.space, pointer, shift);
        put!(self, "ld{}{space}{shape} {to}, {address}", volatility(access));
    }

    pub(super) fn store(&mut self, access: Access, inst: Value) {
        let (pointer, value) = (self.func.args(inst)[0], self.func.args(inst)[1]);
        let ty = self.ty(value);
        let (shape, from, shift) = match self.part(inst) {
            Part::Alone => (format!(".{}", stored(ty)), self.low_bits(value).to_string(), 0),
            Part::Absorbed => return,
            Part::Leads(lanes) => {
                let (lanes, func) = (lanes.to_vec(), self.func);
                let values = lanes.iter().flatten().map(|&store| func.args(store)[1]);
                let registers: Vec<_> = values.map(|value| self.register(value)).collect();
                vector(&registers, ty, lanes.iter().position(|&lane| lane == Some(inst)))
            }
        };
        // Writing to constant memory is undefined, but must not keep a module from loading.
        let space = if access.space == Space::Constant { Space::Generic } else { access.space };
        let (space, address) = self.address(space, pointer, shift);
        put!(self, "st{}{space}{shape} {address}, {from}", volatility(access));
    }

    /// A register whose low bits are a value. A narrow store ignores the others.
    fn low_bits(&mut self, value: Value) -> Operand {
        match (self.func.op(value), self.func.args(value)) {
            (Op::Cast(Cast::Trunc), &[wide]) if self.ty(wide) == Type::I32 => self.register(wide),
            _ => self.register(value),
        }
    }

    pub(super) fn atomic(&mut self, Atomic { op, space, order, scope }: Atomic, inst: Value) {
        let (to, args) = (self.def(inst), self.func.args(inst));
        let ty = self.ty(*args.get(1).unwrap_or(&inst));
        // Only its work-group can see local memory.
        let scope = if space == Space::Local { scope.min(Scope::WorkGroup) } else { scope };
        let space =
            if space == Space::Global || space == Space::Local { space } else { Space::Generic };
        let (w, (space, address)) = (ty.bits(), self.address(space, args[0], 0));
        if order == Order::SeqCst {
            self.fence(order, scope);
        }
        // That fence releases already.
        let order = match (op, order) {
            (_, Order::Relaxed) | (AtomicOp::Load, Order::Release) => Order::Relaxed,
            (AtomicOp::Store, Order::Acquire | Order::SeqCst) => Order::Relaxed,
            (AtomicOp::Load, _) => Order::Acquire,
            (AtomicOp::Store, _) => Order::Release,
            (_, Order::SeqCst) => Order::Acquire,
            _ => order,
        };
        let how = format!(".{order}.{}{space}", scope_name(scope));
        let Some(&value) = args.get(1) else { return put!(self, "ld{how}.b{w} {to}, {address}") };
        let mut value = self.register(value);
        let name = match op {
            AtomicOp::Load | AtomicOp::Store => {
                return put!(self, "st{how}.b{w} {address}, {value}");
            }
            AtomicOp::CmpXchg => {
                let desired = self.register(args[2]);
                return put!(self, "atom{how}.cas.b{w} {to}, {address}, {value}, {desired}");
            }
            AtomicOp::Sub => {
                let negated = self.scratch(Class::of(ty));
                put!(self, "neg.s{w} {negated}, {value}");
                value = negated;
                "add.u"
            }
            AtomicOp::Xchg => "exch.b",
            AtomicOp::Add => "add.u",
            AtomicOp::FAdd => "add.f",
            AtomicOp::And => "and.b",
            AtomicOp::Or => "or.b",
            AtomicOp::Xor => "xor.b",
            AtomicOp::SMin => "min.s",
            AtomicOp::SMax => "max.s",
            AtomicOp::UMin => "min.u",
            AtomicOp::UMax => "max.u",
        };
        if self.used[inst] || op == AtomicOp::Xchg || order != Order::Relaxed {
            put!(self, "atom{how}.{name}{w} {to}, {address}, {value}");
        } else {
            put!(self, "red{how}.{name}{w} {address}, {value}");
        }
    }

    pub(super) fn fence(&mut self, order: Order, scope: Scope) {
        match order {
            Order::Relaxed => {}
            Order::SeqCst => put!(self, "fence.sc.{}", scope_name(scope)),
            _ => put!(self, "fence.acq_rel.{}", scope_name(scope)),
        }
    }
}

fn volatility(access: Access) -> &'static str {
    let shared = matches!(access.space, Space::Global | Space::Local | Space::Generic);
    if access.volatile && shared { ".volatile" } else { "" }
}

/// The shape and the operand of a vector access, and how far it starts from its leading lane.
/// The lanes may differ in type, so they move as bits.
fn vector(registers: &[Operand], ty: Type, leader: Option<usize>) -> (String, String, i64) {
    let names: Vec<_> = registers.iter().map(Operand::to_string).collect();
    let shift = leader.unwrap_or(0) as i64 * -i64::from(ty.bytes());
    (format!(".v{}.b{}", names.len(), ty.bits()), format!("{{{}}}", names.join(", ")), shift)
}
