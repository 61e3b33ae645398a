//! Rules that take 64-bit arithmetic back to the 32 bits that its author wrote.
//!
//! In SPIR-V and PTX, LLVM's optimiser has been at the code. It turns `(long)(int)x` into a pair of
//! shifts, and `(ulong)(uint)x` into a mask, and it turns sums that cannot carry into `Or`. Strides
//! are only found through extensions and sums.

use weftcl_ir::BinOp::{self, *};
use weftcl_ir::{Cast, Op, Type, Value};

use super::folder::Folder;

const LOW_HALF: u64 = u32::MAX as u64;

impl Folder<'_> {
    pub fn widened(&mut self, op: BinOp, a: Value, bits: u64) -> Option<Value> {
        let wide = self.ty(a) == Type::I64;
        match op {
            Or if self.in_address && self.range(a).bits & bits == 0 => {
                Some(self.immediate(Add, a, bits))
            }
            AShr | LShr if wide && (1..64).contains(&bits) && self.is_raised(a, 3) => {
                let (high, extend) =
                    (self.high_half(a), if op == AShr { Cast::SExt } else { Cast::ZExt });
                let high = self.immediate(op, high, bits.saturating_sub(32));
                let whole = self.cast(extend, Type::I64, high);
                Some(self.immediate(Shl, whole, 32u64.saturating_sub(bits)))
            }
            And if wide && self.range(a).bits & !bits != 0 => self.masked(a, bits),
            _ => None,
        }
    }

    /// A mask that ends with the low half, or with that half of what has been shifted left.
    fn masked(&mut self, a: Value, mask: u64) -> Option<Value> {
        let count = u64::from(mask.checked_ilog2()?.checked_sub(31)?);
        let index = match self.as_immediate(Shl, a) {
            _ if count == 0 => a,
            Some((x, shifted)) if (count..32).contains(&shifted) => {
                self.immediate(Shl, x, shifted - count)
            }
            _ => return None,
        };
        self.narrows_freely(index, 4).then(|| {
            let low = self.cast(Cast::Trunc, Type::I32, index);
            let low = self.immediate(And, low, mask >> count);
            let whole = self.cast(Cast::ZExt, Type::I64, low);
            self.immediate(Shl, whole, count)
        })
    }

    /// Whether an `I64` is arithmetic that has been moved into its high half.
    fn is_raised(&self, value: Value, depth: u32) -> bool {
        let raised = |x| depth > 0 && self.is_raised(x, depth - 1);
        match (self.func.op(value), self.func.args(value)) {
            (Op::Const(bits), _) => bits & LOW_HALF == 0,
            (Op::Binary(Shl), &[_, count]) => {
                self.constant(count).is_some_and(|n| (32..64).contains(&n))
            }
            (Op::Binary(Mul), &[x, y]) => raised(x) || raised(y),
            (Op::Binary(Add | Sub | Or | Xor), &[x, y]) => raised(x) && raised(y),
            _ => false,
        }
    }

    /// The high half of a value that [`Self::is_raised`].
    fn high_half(&mut self, value: Value) -> Value {
        match (self.func.op(value), self.func.args(value)) {
            (Op::Binary(Shl), &[x, count]) => {
                let low = self.cast(Cast::Trunc, Type::I32, x);
                self.immediate(Shl, low, self.constant(count).unwrap_or(0) % 32)
            }
            (Op::Binary(Mul), &[x, y]) => {
                let (raised, other) = if self.is_raised(x, 3) { (x, y) } else { (y, x) };
                let (high, low) =
                    (self.high_half(raised), self.cast(Cast::Trunc, Type::I32, other));
                self.binary(Mul, high, low)
            }
            (Op::Binary(op), &[x, y]) => {
                let (x, y) = (self.high_half(x), self.high_half(y));
                self.binary(op, x, y)
            }
            _ => self.func.constant(Type::I32, self.constant(value).unwrap_or(0) >> 32),
        }
    }
}
