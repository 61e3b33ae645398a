//! Texture instructions. Each has four results, which the IR holds as four operations.

use weftcl_ir::{Type, Value};

use super::operand::Class;
use super::{Writer, put};
use crate::machine::{Fetch, Machine};

impl Writer<'_> {
    /// The first operation of a fetch in its block makes it for all that follow, which are `rest`.
    pub(super) fn texture(&mut self, fetch: Fetch, inst: Value, earlier: &[Value], rest: &[Value]) {
        let (func, ty, args) = (self.func, self.ty(inst), self.func.args(inst));
        let lane = |&other: &Value| match Machine::of(func.op(other))? {
            Machine::Texture(same, lane)
                if (same, func.ty(other), func.args(other)) == (fetch, ty, args) =>
            {
                Some((other, usize::from(lane)))
            }
            _ => None,
        };
        let mut wanted = Vec::from_iter([inst].iter().chain(rest).filter_map(lane));
        wanted.retain(|&(value, _)| self.used[value]);
        if wanted.is_empty() || earlier.iter().any(|other| lane(other).is_some()) {
            return;
        }
        let lanes @ [r, g, b, a] = [(); 4].map(|()| self.scratch(Class::of(ty)));
        let [handle, x, y] = [0, 1, 2].map(|at| self.register(args[at]));
        let (name, from) = if fetch == Fetch::Square { ("tld4.r", "f32") } else { ("tex", "s32") };
        let to = if ty == Type::F32 { "f32" } else { "u32" };
        put!(self, "{name}.2d.v4.{to}.{from} {{{r}, {g}, {b}, {a}}}, [{handle}, {{{x}, {y}}}]");
        for (value, lane) in wanted {
            let value = self.def(value);
            put!(self, "mov.b32 {value}, {}", lanes[lane]);
        }
    }
}
