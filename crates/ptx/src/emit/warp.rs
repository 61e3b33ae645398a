//! Sub-group operations. A sub-group is a warp.

use weftcl_ir::{BinOp, SubGroupOp, Type, Value};

use super::operand::Class;
use super::{Writer, put};
use crate::{Error, Target, WARP};

/// The instruction that reduces over a whole warp, if the target has one.
pub fn reduction(op: SubGroupOp, ty: Type, target: Target) -> Option<&'static str> {
    let SubGroupOp::Reduce(op, cluster) = op else { return None };
    let name = match op {
        BinOp::Add => "add.s32",
        BinOp::SMin => "min.s32",
        BinOp::SMax => "max.s32",
        BinOp::UMin => "min.u32",
        BinOp::UMax => "max.u32",
        BinOp::And => "and.b32",
        BinOp::Or => "or.b32",
        BinOp::Xor => "xor.b32",
        _ => return None,
    };
    (ty == Type::I32 && u32::from(cluster) == WARP && target.capability >= 80).then_some(name)
}

impl Writer<'_> {
    pub(super) fn sub_group(&mut self, op: SubGroupOp, inst: Value) -> Result<(), Error> {
        if op == SubGroupOp::Meet {
            return Ok(());
        }
        let (to, ty, args) = (self.def(inst), self.ty(inst), self.func.args(inst));
        let members = args.get(op.operands()).map(|&members| self.operand(members));
        let members = members.unwrap_or_else(|| {
            let active = self.scratch(Class::B32);
            put!(self, "activemask.b32 {active}");
            active
        });
        let own: Vec<_> = args[..op.operands()].iter().map(|&arg| self.register(arg)).collect();
        match (op, &own[..]) {
            (SubGroupOp::Barrier, _) => put!(self, "bar.warp.sync {members}"),
            (SubGroupOp::Ballot, [truth]) => {
                put!(self, "vote.sync.ballot.b32 {to}, {truth}, {members}");
            }
            (SubGroupOp::Shuffle, [value, lane]) if ty.bits() == 32 => {
                put!(self, "shfl.sync.idx.b32 {to}, {value}, {lane}, 31, {members}");
            }
            (SubGroupOp::Shuffle, [value, lane]) => {
                let [low, high] = [(); 2].map(|()| self.scratch(Class::B32));
                put!(self, "mov.b64 {{{low}, {high}}}, {value}");
                for half in [low, high] {
                    put!(self, "shfl.sync.idx.b32 {half}, {half}, {lane}, 31, {members}");
                }
                put!(self, "mov.b64 {to}, {{{low}, {high}}}");
            }
            _ => {
                let name = reduction(op, ty, self.unit.target);
                let name = name.ok_or(Error::Unsupported("this sub-group operation"))?;
                put!(self, "redux.sync.{name} {to}, {}, {members}", own[0]);
            }
        }
        Ok(())
    }
}
