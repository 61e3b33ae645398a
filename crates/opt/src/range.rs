//! What is known about an integer: an interval, and which bits may be set.

use weftcl_ir::{BinOp, Cast, Cmp, Op, Query, Type, UnOp, eval};

use crate::Known;

/// No device has a larger work-group.
const MAX_LOCAL_SIZE: u64 = 1 << 16;

/// No launch that could ever end has more work-items in a dimension.
const MAX_GLOBAL_SIZE: u64 = 1 << 62;

/// The interval is of the signed reading, in which a true `I1` is -1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub lo: i64,
    pub hi: i64,
    pub bits: u64,
}

/// All ones up to the highest bit that is set.
fn smear(bits: u64) -> u64 {
    u64::MAX.checked_shr(bits.leading_zeros()).unwrap_or(0)
}

/// All ones but the lowest `count`.
pub fn above(count: u32) -> u64 {
    u64::MAX.checked_shl(count).unwrap_or(0)
}

impl Range {
    pub fn full(ty: Type) -> Self {
        let hi = (ty.mask() >> 1) as i64;
        Self { lo: !hi, hi, bits: ty.mask() }
    }

    pub fn exactly(ty: Type, bits: u64) -> Self {
        Self { lo: ty.signed(bits), hi: ty.signed(bits), bits }
    }

    /// Bounds that the type cannot hold mean that the value may have wrapped, and say nothing.
    pub fn new(ty: Type, lo: i128, hi: i128, bits: u64) -> Self {
        let mut range = Self::full(ty);
        let sign = !(range.hi as u64);
        if lo >= range.lo.into() && hi <= range.hi.into() && lo <= hi {
            (range.lo, range.hi) = (lo as i64, hi as i64);
        }
        range.bits &= bits;
        if range.bits & sign == 0 {
            range.hi = range.hi.clamp(0, range.bits as i64);
            range.lo = range.lo.clamp(0, range.hi);
        }
        if range.lo >= 0 {
            range.bits &= smear(range.hi as u64);
        }
        range
    }

    pub fn between(ty: Type, lo: impl Into<i128>, hi: impl Into<i128>) -> Self {
        Self::new(ty, lo.into(), hi.into(), u64::MAX)
    }

    pub fn constant(self) -> Option<u64> {
        (self.lo == self.hi).then_some(self.lo as u64)
    }

    /// The interval of the unsigned reading.
    pub fn unsigned(self, ty: Type) -> (u64, u64) {
        if self.lo >= 0 || self.hi < 0 {
            (self.lo as u64 & ty.mask(), self.hi as u64 & ty.mask())
        } else {
            (0, self.bits)
        }
    }

    /// Whether truncating to `ty` and extending again gives the value back.
    pub fn fits(self, ty: Type, signed: bool) -> bool {
        let full = Self::full(ty);
        if signed { full.lo <= self.lo && self.hi <= full.hi } else { self.bits & !full.bits == 0 }
    }

    pub fn union(self, other: Self) -> Self {
        Self { lo: self.lo.min(other.lo), hi: self.hi.max(other.hi), bits: self.bits | other.bits }
    }

    pub fn intersection(self, other: Self, ty: Type) -> Self {
        let (lo, hi) = (self.lo.max(other.lo), self.hi.min(other.hi));
        Self::new(ty, lo.into(), hi.into(), self.bits & other.bits)
    }

    fn wide(self) -> (i128, i128) {
        (self.lo.into(), self.hi.into())
    }

    /// The range of a result, where the first operand has type `from`.
    pub fn of(op: Op, ty: Type, from: Type, [a, b, c]: [Self; 3], known: &Known) -> Self {
        match op {
            Op::Binary(op) if ty.is_int() => Self::binary(op, ty, a, b),
            Op::Unary(UnOp::Clz | UnOp::Ctz | UnOp::Popcnt) => Self::between(ty, 0, ty.bits()),
            Op::Cast(Cast::Trunc) => Self::new(ty, a.lo.into(), a.hi.into(), a.bits),
            Op::Cast(Cast::SExt) => {
                Self::new(ty, a.lo.into(), a.hi.into(), from.signed(a.bits) as u64)
            }
            Op::Cast(Cast::ZExt) => {
                let (lo, hi) = a.unsigned(from);
                Self::new(ty, lo.into(), hi.into(), a.bits)
            }
            Op::Select => b.union(c),
            Op::Cmp(cmp) => Self::compare(cmp, from, a, b),
            Op::Query(query, dimension) => Self::query(query, dimension.into(), known),
            _ => Self::full(ty),
        }
    }

    fn binary(op: BinOp, ty: Type, a: Self, b: Self) -> Self {
        let ((alo, ahi), (blo, bhi)) = (a.wide(), b.wide());
        let (a_zeros, b_zeros) = (a.bits.trailing_zeros(), b.bits.trailing_zeros());
        let count = b.constant().map(|count| count as u32 & (ty.bits() - 1));
        let (either, any) = (a.bits | b.bits, u64::MAX);
        let only_bits = |bits| Self::new(ty, i128::MIN, i128::MAX, bits);
        let (a_most, b_most) = (i128::from(a.unsigned(ty).1), i128::from(b.unsigned(ty).1));
        match (op, count) {
            (BinOp::Add, _) if a.bits & b.bits == 0 => Self::new(ty, alo + blo, ahi + bhi, either),
            (BinOp::Add, _) => Self::new(ty, alo + blo, ahi + bhi, above(a_zeros.min(b_zeros))),
            (BinOp::Sub, _) => Self::new(ty, alo - bhi, ahi - blo, above(a_zeros.min(b_zeros))),
            (BinOp::Mul, _) => {
                let corners = [alo * blo, alo * bhi, ahi * blo, ahi * bhi];
                let lo = corners.into_iter().fold(i128::MAX, i128::min);
                let hi = corners.into_iter().fold(i128::MIN, i128::max);
                Self::new(ty, lo, hi, above(a_zeros + b_zeros))
            }
            (BinOp::SDiv, _) if blo > 0 => {
                Self::between(ty, (alo / blo).min(alo / bhi), (ahi / blo).max(ahi / bhi))
            }
            (BinOp::SDiv, _) if alo >= 0 && blo >= 0 => Self::between(ty, 0, ahi),
            (BinOp::UDiv, _) => {
                let least = i128::from(a.unsigned(ty).0) / b_most.max(1);
                Self::between(ty, least, a_most / i128::from(b.unsigned(ty).0.max(1)))
            }
            (BinOp::SRem, _) => {
                let most = blo.abs().max(bhi.abs()).max(1) - 1;
                Self::between(ty, alo.clamp(-most, 0), ahi.clamp(0, most))
            }
            (BinOp::URem, _) => Self::between(ty, 0, a_most.min(b_most.max(1) - 1)),
            (BinOp::And, _) => Self::new(ty, 0, a_most.min(b_most), a.bits & b.bits),
            (BinOp::Or, _) if alo >= 0 && blo >= 0 => {
                Self::new(ty, alo.max(blo), (ahi + bhi).min(either.into()), either)
            }
            (BinOp::Or | BinOp::Xor, _) => only_bits(either),
            (BinOp::Shl, Some(count)) => Self::new(ty, alo << count, ahi << count, a.bits << count),
            (BinOp::Shl, None) => only_bits(above(a_zeros)),
            (BinOp::LShr, Some(count)) => {
                Self::new(ty, (a.unsigned(ty).0 >> count).into(), a_most >> count, a.bits >> count)
            }
            (BinOp::LShr, None) => Self::between(ty, 0, a_most),
            (BinOp::AShr, Some(count)) => {
                Self::new(ty, alo >> count, ahi >> count, (ty.signed(a.bits) >> count) as u64)
            }
            (BinOp::AShr, None) => Self::between(ty, alo.min(0), ahi.max(0)),
            (BinOp::SMin, _) => Self::new(ty, alo.min(blo), ahi.min(bhi), either),
            (BinOp::SMax, _) => Self::new(ty, alo.max(blo), ahi.max(bhi), either),
            (BinOp::UMin, _) => Self::new(ty, 0, a_most.min(b_most), either),
            (BinOp::UMax, _) => a.union(b),
            _ => only_bits(any),
        }
    }

    /// Settles an ordering of integers that the bounds agree on.
    fn compare(cmp: Cmp, ty: Type, a: Self, b: Self) -> Self {
        let bounds = |range: Self| match cmp {
            Cmp::SLt | Cmp::SLe => Some((range.lo as u64 & ty.mask(), range.hi as u64 & ty.mask())),
            Cmp::ULt | Cmp::ULe => Some(range.unsigned(ty)),
            _ => None,
        };
        let Some(((alo, ahi), (blo, bhi))) = bounds(a).zip(bounds(b)) else {
            return Self::full(Type::I1);
        };
        let at = |a, b| Self::exactly(Type::I1, eval::compare(cmp, ty, a, b).into());
        at(alo, bhi).union(at(ahi, blo))
    }

    fn query(query: Query, dimension: usize, known: &Known) -> Self {
        let bounds =
            |size: Option<u64>, most| size.map_or((1, most), |size| (size.max(1), size.max(1)));
        let local = bounds(known.local_size.map(|size| size[dimension].into()), MAX_LOCAL_SIZE);
        let global = bounds(known.global_size[dimension], MAX_GLOBAL_SIZE);
        let groups = (global.0.div_ceil(local.1), global.1.div_ceil(local.0));
        let (lo, hi) = match query {
            Query::LocalId => (0, local.1.min(global.1) - 1),
            Query::GroupId => (0, groups.1 - 1),
            Query::GlobalId if known.zero_offset => (0, global.1 - 1),
            Query::GlobalOffset if known.zero_offset => (0, 0),
            Query::GlobalId | Query::GlobalOffset => (0, u64::MAX),
            Query::GlobalSize => global,
            Query::LocalSize | Query::EnqueuedLocalSize => local,
            Query::NumGroups => groups,
            Query::WorkDim => (1, 3),
            Query::SubGroupWidth => (1, weftcl_ir::sub_group::MAX_WIDTH.into()),
            Query::SubGroupLane => (0, (weftcl_ir::sub_group::MAX_WIDTH - 1).into()),
        };
        Self::between(Type::I64, lo, hi)
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn every_result_lies_in_its_range() {
        let mut state = 1u64;
        let mut random = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            ((state as i64) >> (state >> 20 & 63) << (state >> 30 & 3)) as u64
        };
        let integer_ops = BinOp::ALL.iter().filter(|op| !op.name().starts_with('f'));
        for (&op, ty) in
            integer_ops.flat_map(|op| [Type::I8, Type::I32, Type::I64].map(|ty| (op, ty)))
        {
            for round in 0..2000 {
                let [a, a2, b, b2] = [(); 4].map(|()| random() & ty.mask());
                let b2 = if round % 2 == 0 { b } else { b2 };
                let span = |x, y| Range::exactly(ty, x).union(Range::exactly(ty, y));
                let range = Range::binary(op, ty, span(a, a2), span(b, b2));
                let result = eval::binary(op, ty, a, b);
                let within = (range.lo..=range.hi).contains(&ty.signed(result));
                assert!(within && result & !range.bits == 0, "{op} {ty} {a} {b}: {range:?}");
            }
        }
    }
}
