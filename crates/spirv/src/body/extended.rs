//! The instruction set `OpenCL.std`. Its names are nearly those of OpenCL C's functions.

use spirv::OpenclStd100Op as Std;
use weftcl_builtins::{Pointee, Scalar};
use weftcl_ir::Args;

use super::builtin::Arg;
use super::convert::rounding;
use super::{Body, Operation, any};
use crate::outline::Set;
use crate::types::{Lane, Ty};
use crate::words::{first, known, split};
use crate::{Id, Result};

impl Body<'_, '_> {
    pub(super) fn extended(&mut self, Operation { ty, operands, .. }: Operation) -> Result<Args> {
        let ([set, number], operands) = split(operands)?;
        let is_std = self.unit.outline.sets.get(&set) == Some(&Set::OpenCl);
        ensure!(is_std, "Weft does not support the instruction set %{set}");
        let op = known(Std::from_u32, number, "instruction of OpenCL.std")?;
        let name = format!("{op:?}");
        let result = match op {
            Std::prefetch => Ok(Args::new()),
            _ if name.starts_with("vload") => self.load_vector(op, &name, ty, operands),
            _ if name.starts_with("vstore") => self.store_vector(op, &name, operands),
            _ => self.function(op, &name, ty, operands),
        };
        result.map_err(|why| format!("in {name} of OpenCL.std, {why}"))
    }

    fn function(&mut self, op: Std, name: &str, ty: Ty, operands: &[Id]) -> Result<Args> {
        let signed = !name.starts_with("u_");
        // LLVM calls the quick functions on every type, and OpenCL C has them for one.
        let is_single = matches!(self.unit.types.number(ty), Some((Lane::Float(Scalar::Float), _)));
        let prefixes = ["s_", "u_"].into_iter().chain((!is_single).then_some("native_"));
        let name = match op {
            Std::fclamp => "clamp",
            Std::fmax_common => "max",
            Std::fmin_common => "min",
            _ => prefixes.into_iter().find_map(|it| name.strip_prefix(it)).unwrap_or(name),
        };
        let ends_unsigned = matches!(op, Std::nan | Std::shuffle | Std::shuffle2 | Std::s_upsample);
        let mut args = Vec::new();
        for (left, &id) in (0..operands.len()).rev().zip(operands) {
            args.push(self.argument(id, signed && !(ends_unsigned && left == 0))?);
        }
        self.builtin(name, &args)
    }

    fn load_vector(&mut self, op: Std, name: &str, ty: Ty, operands: &[Id]) -> Result<Args> {
        let ([offset, pointer], (lane, lanes)) = (first(operands)?, self.result(ty, any)?);
        let element = if op == Std::vloadn { lane.scalar(true) } else { Scalar::Half };
        let pointer = Arg::pointer(self.pointer(pointer)?, Pointee::Number(element, 1));
        let args = [self.scalar(offset, Scalar::ULong)?, pointer];
        self.builtin(&with_lanes(name, lanes), &args)
    }

    fn store_vector(&mut self, op: Std, name: &str, operands: &[Id]) -> Result<Args> {
        let [data, offset, pointer] = first(operands)?;
        let (lane, parts) = self.number(data, any)?;
        let element = if op == Std::vstoren { lane.scalar(true) } else { Scalar::Half };
        let pointer = Arg::pointer(self.pointer(pointer)?, Pointee::Number(element, 1));
        let args = [self.argument(data, true)?, self.scalar(offset, Scalar::ULong)?, pointer];
        let name = match name.strip_suffix("_r") {
            Some(stem) => with_lanes(stem, parts.len()) + rounding(first::<4>(operands)?[3])?,
            None => with_lanes(name, parts.len()),
        };
        self.builtin(&name, &args)
    }
}

/// Puts the number of lanes in the place of a final `n`.
fn with_lanes(name: &str, lanes: usize) -> String {
    let stem = name.trim_end_matches('n');
    if lanes == 1 { stem.to_owned() } else { format!("{stem}{lanes}") }
}
