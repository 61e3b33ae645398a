//! How one value changes from lane to lane and from row to row.

use weftcl_ir::sub_group::MAX_WIDTH;
use weftcl_ir::{BinOp, Cast, Function, Op, SubGroupOp, Table, Type, Value};

use super::Sources;
use super::alignment::Alignment;

/// How a value changes along a row of lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lanes {
    /// Each lane is its neighbour plus this stride, in wrapping arithmetic. One scalar holds it.
    Affine(i64),
    /// Most vectors have this stride, as after `clamp(x - 1, 0, n)` or `i % n`. It is only a guess,
    /// which the code tests before it relies on it.
    Likely(i64),
    Varying,
}

impl Lanes {
    pub const UNIFORM: Self = Self::Affine(0);

    /// The stride, certain or likely.
    pub fn stride(self) -> Option<i64> {
        match self {
            Self::Affine(stride) | Self::Likely(stride) => Some(stride),
            Self::Varying => None,
        }
    }

    pub fn is_affine(self) -> bool {
        matches!(self, Self::Affine(_))
    }

    fn likely(stride: Option<i64>) -> Self {
        stride.map_or(Self::Varying, Self::Likely)
    }

    /// A new stride that is as certain as this one.
    fn map(self, ty: Type, change: impl Fn(i64) -> i64) -> Self {
        let wrapped = |stride| ty.signed(change(stride) as u64);
        match self {
            Self::Affine(stride) => Self::Affine(wrapped(stride)),
            Self::Likely(stride) => Self::Likely(wrapped(stride)),
            Self::Varying => Self::Varying,
        }
    }

    fn sum(self, other: Self, ty: Type, sign: i64) -> Self {
        let Some(right) = other.stride() else { return Self::Varying };
        let sum = self.map(ty, |left| left.wrapping_add(right.wrapping_mul(sign)));
        if other.is_affine() { sum } else { Self::likely(sum.stride()) }
    }

    /// Either of two values, chosen once for all lanes.
    fn join(self, other: Self) -> Self {
        match () {
            () if self == other => self,
            () if self.stride() == other.stride() => Self::likely(self.stride()),
            () => Self::Varying,
        }
    }

    /// Either of two values, of which a flat one is the exception: a bound or a default.
    fn mostly(self, other: Self) -> Self {
        Self::likely(match (self.stride(), other.stride()) {
            (Some(0), stride) | (stride, Some(0)) => stride,
            (left, right) => left.filter(|_| left == right),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub lanes: Lanes,
    /// Whether the rows of a tile may differ.
    pub rows: bool,
}

impl Shape {
    pub const UNIFORM: Self = Self { lanes: Lanes::UNIFORM, rows: false };
    pub const LANE: Self = Self { lanes: Lanes::Affine(1), rows: false };
    pub const ROW: Self = Self { lanes: Lanes::UNIFORM, rows: true };

    pub(super) fn join(self, other: Self) -> Self {
        Self { lanes: self.lanes.join(other.lanes), rows: self.rows || other.rows }
    }
}

/// Runs of neighbours shorter than this are not worth testing for.
const SHORTEST_RUN: u64 = 8;

/// The shape of an instruction, from those of its operands.
pub(super) fn of(
    func: &Function,
    inst: Value,
    (shapes, alignment): (&Table<Value, Shape>, &Alignment),
    sources: &dyn Sources,
) -> Shape {
    match func.op(inst) {
        Op::Query(..) | Op::SlotAddr(_) | Op::Result(_) => sources.source(func, inst, shapes),
        Op::Atomic(_) | Op::Host(_) => sources.unknown(),
        Op::SubGroup(op) => {
            let is_shared = match op {
                SubGroupOp::Reduce(_, cluster) => {
                    u32::from(cluster) >= sources.sub_group_width().unwrap_or(MAX_WIDTH)
                }
                SubGroupOp::Shuffle => shapes[func.args(inst)[1]].lanes == Lanes::UNIFORM,
                SubGroupOp::Scan(_) => false,
                SubGroupOp::Ballot | SubGroupOp::Barrier | SubGroupOp::Meet => true,
            };
            let lanes = if is_shared { Lanes::UNIFORM } else { Lanes::Varying };
            Shape { lanes, ..sources.unknown() }
        }
        Op::Load(access) if access.volatile => sources.unknown(),
        _ => Shape {
            lanes: alignment.lanes(func, inst, shapes).unwrap_or_else(|| lanes(func, inst, shapes)),
            rows: func.args(inst).iter().any(|&arg| shapes[arg].rows),
        },
    }
}

fn lanes(func: &Function, inst: Value, shapes: &Table<Value, Shape>) -> Lanes {
    let (args, ty) = (func.args(inst), func.ty(inst));
    let arg = |index: usize| shapes[args[index]].lanes;
    let all = |test: fn(Lanes) -> bool| args.iter().all(|&arg| test(shapes[arg].lanes));
    if all(|lanes| lanes == Lanes::UNIFORM) {
        return Lanes::UNIFORM;
    }
    if all(|lanes| lanes.stride() == Some(0)) {
        return Lanes::Likely(0);
    }
    match func.op(inst) {
        Op::Binary(op) if ty.is_int() => {
            let (a, b) = (args[0], args[1]);
            let swap = op.commutes() && arg(0).stride() == Some(0);
            let (a, b) = if swap { (b, a) } else { (a, b) };
            binary(op, ty, shapes[a].lanes, shapes[b].lanes, func.as_const(b))
        }
        Op::Cast(Cast::Trunc) => arg(0).map(ty, |stride| stride),
        Op::Cast(Cast::SExt | Cast::ZExt) => Lanes::likely(arg(0).stride()),
        Op::Cmp(_) if all(|lanes| lanes.stride().is_some()) => Lanes::Likely(0),
        Op::Select if arg(0) == Lanes::UNIFORM => match arg(1).join(arg(2)) {
            Lanes::Varying => arg(1).mostly(arg(2)),
            joined => joined,
        },
        Op::Select if arg(0) == Lanes::Likely(0) => arg(1).mostly(arg(2)),
        _ => Lanes::Varying,
    }
}

/// If only one operand of a commuting operation is flat, it is `b`.
fn binary(op: BinOp, ty: Type, a: Lanes, b: Lanes, constant: Option<u64>) -> Lanes {
    use BinOp::*;
    let shift = constant.map(|bits| bits as u32 % ty.bits());
    // Whether neighbours mostly stay within one period of this length, or of an unknown one.
    let within = |period: Option<u64>| {
        a.stride().filter(|stride| {
            let run = stride.unsigned_abs().saturating_mul(SHORTEST_RUN);
            b.stride() == Some(0) && period.is_none_or(|period| period >= run)
        })
    };
    let low_run = |bits: u64| 1u64.checked_shl(bits.trailing_zeros()).unwrap_or(u64::MAX);
    match (op, constant, shift) {
        (Add | PtrAdd, ..) => a.sum(b, ty, 1),
        (Sub, ..) => a.sum(b, ty, -1),
        (Mul, Some(factor), _) => a.map(ty, |stride| stride.wrapping_mul(factor as i64)),
        (Shl, _, Some(shift)) => a.map(ty, |stride| stride << shift),
        (Xor, Some(bits), _) if bits == ty.mask() => a.map(ty, i64::wrapping_neg),
        (SMin | SMax | UMin | UMax, ..) => a.mostly(b),
        (SRem | URem, ..) => Lanes::likely(within(constant)),
        (SDiv | UDiv, ..) => Lanes::likely(within(constant).map(|_| 0)),
        (LShr | AShr, ..) => match (a.stride(), shift) {
            (Some(stride), Some(shift)) if stride.trailing_zeros() >= shift => {
                Lanes::Likely(stride >> shift)
            }
            _ => Lanes::likely(within(shift.map(|shift| 1 << shift)).map(|_| 0)),
        },
        (And, Some(bits), _) if bits & 1 == 0 => {
            Lanes::likely(within(Some(low_run(bits))).map(|_| 0))
        }
        (And, ..) => Lanes::likely(within(constant.map(|bits| low_run(!bits)))),
        (Or, Some(bits), _) if a.stride().is_some_and(|s| bits < low_run(s as u64)) => {
            Lanes::likely(a.stride())
        }
        (Or | Xor, ..) => Lanes::likely(within(constant.map(low_run))),
        _ => Lanes::Varying,
    }
}
