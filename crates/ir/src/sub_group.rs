//! Sub-groups: who is in one, who takes part in an operation, and what the operation gives.
//!
//! **Lanes.** A kernel has one sub-group *width*, 8, 16 or 32: [`crate::KernelInfo::sub_group_size`]
//! or else the device's default. The work-item whose linear local id is `i` (dimension 0 fastest, by
//! the work-group's actual size) is lane `i % width` of sub-group `i / width`. Only the last
//! sub-group can be partial. A set of lanes is an `I32` with bit `n` for lane `n`.
//!
//! **Active lanes.** An operation is carried out once for the lanes of a sub-group that reach the
//! same instruction, through the same calls, in the same turn of every natural loop around it and
//! around those calls. So lanes that parted at a branch are together again wherever their paths
//! join, and those that leave a loop early wait after it. A block from which a loop cannot go on is
//! after that loop. Lanes that have returned, or that a partial sub-group lacks, are never active.
//! No pass changes which lanes are active in an operation.
//!
//! **Members.** Each operation may have one more operand, last: a set of lanes that holds the
//! work-item's own. It promises that all of these that exist and have not returned are active; -1
//! promises the whole sub-group. It is for a device whose lanes drift apart, and which must know whom
//! to wait for. The CPU ignores it, so more lanes than the members may be active: a front end that
//! wants no others in a ballot masks the result.

use std::fmt;

use crate::{BinOp, Type, eval};

/// The most lanes in a sub-group.
pub const MAX_WIDTH: u32 = 32;

/// What the active lanes of a sub-group do together. A *value* is `I32`, `I64`, `F32` or `F64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SubGroupOp {
    /// Operands: an `I1`. Gives the active lanes in which it is true.
    Ballot,
    /// Operands: a value, and an `I32` lane that is taken modulo the width. Gives that lane's
    /// value. If the lane is not active the result is zero on the CPU, and unspecified elsewhere.
    Shuffle,
    /// Operands: a value. Combines the active lanes of the work-item's cluster: the aligned run of
    /// this many lanes, a power of two from 2 to 32, or the sub-group if that is smaller.
    ///
    /// For `d` from half the cluster down to 1, lane `i` is combined with lane `i ^ d`. A lane
    /// that is not active starts with the [`identity`].
    Reduce(BinOp, u8),
    /// Operands: a value. Combines the active lanes up to and including the work-item's own.
    ///
    /// For `d` from 1 up to half the width, each lane `i` with `i & d != 0` is combined with lane
    /// `(i & -d) - 1`. A lane that is not active starts with the [`identity`].
    Scan(BinOp),
    /// Makes memory consistent among the active lanes.
    Barrier,
    /// Does nothing. As no pass moves or skips it, it keeps the shape of the loop that it is in.
    Meet,
}

impl SubGroupOp {
    /// The number of operands, without the members.
    pub fn operands(self) -> usize {
        match self {
            Self::Barrier | Self::Meet => 0,
            Self::Ballot | Self::Reduce(..) | Self::Scan(_) => 1,
            Self::Shuffle => 2,
        }
    }

    pub(crate) fn is_typed(self, ty: Type, args: &[Type]) -> bool {
        let Some((own, [] | [Type::I32])) = args.split_at_checked(self.operands()) else {
            return false;
        };
        let combines = |op| own == [ty] && ty.bits() >= 32 && identity(op, ty).is_some();
        match self {
            Self::Ballot => own == [Type::I1] && ty == Type::I32,
            Self::Shuffle => own == [ty, Type::I32] && ty.bits() >= 32,
            Self::Reduce(op, cluster) => combines(op) && matches!(cluster, 2 | 4 | 8 | 16 | 32),
            Self::Scan(op) => combines(op),
            Self::Barrier | Self::Meet => ty == Type::Void,
        }
    }

    /// Replaces the first operand of each lane with its result, of type `ty`. The slices are as long
    /// as the width, and `sources` holds the second operands.
    pub fn apply(self, ty: Type, active: u32, values: &mut [u64], sources: &[u64]) {
        let width = values.len();
        let absent = match self {
            Self::Reduce(op, _) | Self::Scan(op) => identity(op, ty).unwrap_or(0),
            _ => 0,
        };
        let mut lanes = [absent; MAX_WIDTH as usize];
        (0..width).filter(|lane| active >> lane & 1 != 0).for_each(|at| lanes[at] = values[at]);
        match self {
            Self::Ballot => values.fill((0..width).map(|lane| lanes[lane] << lane).sum()),
            Self::Shuffle => {
                (0..width).for_each(|lane| values[lane] = lanes[sources[lane] as usize % width]);
            }
            Self::Reduce(op, cluster) => {
                let cluster = width.min(cluster.into());
                for (results, lanes) in values.chunks_mut(cluster).zip(lanes.chunks_mut(cluster)) {
                    for d in (0..cluster.ilog2()).rev().map(|power| 1 << power) {
                        (0..d)
                            .for_each(|i| lanes[i] = eval::binary(op, ty, lanes[i], lanes[i + d]));
                    }
                    results.fill(lanes[0]);
                }
            }
            Self::Scan(op) => {
                for d in (0..width.ilog2()).map(|power| 1usize << power) {
                    for i in (0..width).filter(|i| i & d != 0) {
                        lanes[i] = eval::binary(op, ty, lanes[i / d * d - 1], lanes[i]);
                    }
                }
                values.copy_from_slice(&lanes[..width]);
            }
            Self::Barrier | Self::Meet => {}
        }
    }
}

/// The bits that leave a value unchanged when combined with it; `None` if lanes cannot be combined
/// by this operation. The least and greatest of floats are found through integers of the same order.
pub fn identity(op: BinOp, ty: Type) -> Option<u64> {
    let sign = ty.mask() ^ ty.mask() >> 1;
    Some(match (op, ty) {
        (BinOp::FAdd, Type::F32 | Type::F64) => sign,
        (BinOp::FMul, Type::F32) => 1f32.to_bits().into(),
        (BinOp::FMul, Type::F64) => 1f64.to_bits(),
        _ if !ty.is_int() => return None,
        (BinOp::Add | BinOp::Or | BinOp::Xor | BinOp::UMax, _) => 0,
        (BinOp::Mul, _) => 1,
        (BinOp::And | BinOp::UMin, _) => ty.mask(),
        (BinOp::SMin, _) => sign - 1,
        (BinOp::SMax, _) => sign,
        _ => return None,
    })
}

impl fmt::Display for SubGroupOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ballot => f.write_str("ballot"),
            Self::Shuffle => f.write_str("shuffle"),
            Self::Reduce(op, cluster) => write!(f, "reduce {op} {cluster}"),
            Self::Scan(op) => write!(f, "scan {op}"),
            Self::Barrier => f.write_str("barrier"),
            Self::Meet => f.write_str("meet"),
        }
    }
}
