//! The way to OpenCL C's built-in functions, and the built-in variables, which are some of them.

use spirv::BuiltIn;
use weftcl_builtins::{self as builtins, Opaque, Overload, Pointee, Pointer, Scalar};
use weftcl_ir::{Args, Cmp, Type, Value};

use super::memory::Place;
use super::{Body, Val, one};
use crate::types::{Kind, Lane, Ty};
use crate::{Id, Result};

/// An argument of a built-in function.
#[derive(Clone)]
pub struct Arg {
    pub ty: builtins::Type,
    pub parts: Args,
}

impl Arg {
    pub fn number(scalar: Scalar, parts: &[Value]) -> Self {
        let lanes = parts.len().try_into().unwrap_or(u8::MAX);
        Self { ty: builtins::Type::Number(scalar, lanes), parts: Args::from_slice(parts) }
    }

    pub fn pointer(Place { address, space, .. }: Place, pointee: Pointee) -> Self {
        let pointer = Pointer { space, pointee, is_const: false, is_volatile: false };
        Self { ty: builtins::Type::Pointer(pointer), parts: one(address) }
    }

    pub fn untyped(place: Place) -> Self {
        Self::pointer(place, Pointee::Void)
    }
}

impl Body<'_, '_> {
    /// An operand as an argument, with its integers taken as signed or not.
    pub(super) fn argument(&mut self, id: Id, signed: bool) -> Result<Arg> {
        let Val { ty, parts, .. } = self.value(id)?;
        let types = &self.unit.types;
        let ty = match (&types[ty].kind, types.number(ty)) {
            (&Kind::Pointer(_, pointee), _) => {
                let pointee = match pointee.and_then(|ty| types.number(ty)) {
                    Some((lane, lanes @ ..=16)) => {
                        Pointee::Number(lane.scalar(signed), lanes as u8)
                    }
                    _ => Pointee::Other,
                };
                return Ok(Arg::pointer(self.pointer(id)?, pointee));
            }
            (_, Some((lane, _))) => {
                ensure!(
                    lane.spare_bits() == 0,
                    "it cannot take an integer of {} bits",
                    lane.bits()
                );
                let scalar = if lane == Lane::Bool { Scalar::UChar } else { lane.scalar(signed) };
                return Ok(Arg::number(scalar, &self.pass(&parts)));
            }
            (&Kind::Image(kind, access), _) => builtins::Type::Image(kind, access),
            (Kind::Sampler, _) => builtins::Type::Sampler,
            (Kind::Event, _) => builtins::Type::Event,
            (Kind::DeviceEvent, _) => builtins::Type::Opaque(Opaque::DeviceEvent),
            (Kind::ReserveId, _) => builtins::Type::Opaque(Opaque::ReserveId),
            (Kind::Queue, _) => builtins::Type::Opaque(Opaque::Queue),
            _ => bail!("it cannot take %{id}, which has the type %{}", types[ty].id),
        };
        Ok(Arg { ty, parts })
    }

    /// An operand that is one integer of any width, as an argument of this type.
    pub(super) fn scalar(&mut self, id: Id, scalar: Scalar) -> Result<Arg> {
        Ok(Arg::number(scalar, &[self.integer(id, scalar.ir(), scalar.is_signed())?]))
    }

    pub(super) fn literal(&mut self, scalar: Scalar, value: i64) -> Arg {
        Arg::number(scalar, &[self.b.int(scalar.ir(), value)])
    }

    pub(super) fn builtin(&mut self, name: &str, args: &[Arg]) -> Result<Args> {
        let overload = self.resolve(name, args.iter().map(|arg| arg.ty).collect())?;
        self.emit(&overload, args)
    }

    /// Calls a function of scalars for each lane. A scalar argument serves all lanes.
    pub(super) fn builtin_by_lane(&mut self, name: &str, args: &[Arg]) -> Result<Args> {
        let lanes = args.iter().map(|arg| arg.parts.len()).max().unwrap_or(1);
        let fits = args.iter().all(|arg| [1, lanes].contains(&arg.parts.len()));
        ensure!(fits, "its operands have different numbers of lanes");
        let mut scalars = args.to_vec();
        for arg in &mut scalars {
            if let builtins::Type::Number(_, lanes) = &mut arg.ty {
                *lanes = 1;
            }
        }
        let overload = self.resolve(name, scalars.iter().map(|arg| arg.ty).collect())?;
        let mut results = Args::new();
        for lane in 0..lanes {
            for (scalar, arg) in scalars.iter_mut().zip(args) {
                scalar.parts = one(arg.parts[lane % arg.parts.len()]);
            }
            results.extend(self.emit(&overload, &scalars)?);
        }
        Ok(results)
    }

    fn resolve(&self, name: &str, types: Vec<builtins::Type>) -> Result<Overload> {
        builtins::resolve(name, &types, self.unit.request.features)
    }

    /// C would convert the arguments. Here only an integer may change its width, and a scalar stand
    /// for a vector.
    fn emit(&mut self, overload: &Overload, args: &[Arg]) -> Result<Args> {
        use builtins::Type::Number;
        let mut given = Vec::new();
        for (arg, &param) in args.iter().zip(&overload.params) {
            given.push(match (arg.ty, param, &arg.parts[..]) {
                (Number(from, _), Number(to, lanes), &[value])
                    if from == to || !from.is_float() && !to.is_float() =>
                {
                    vec![self.b.resize(to.ir(), value, from.is_signed()); lanes.into()]
                }
                (Number(..), _, parts) => {
                    let same = arg.ty == param && parts.len() < u8::MAX.into();
                    ensure!(same, "an operand of the type {} should be {param}", arg.ty);
                    parts.to_vec()
                }
                (.., parts) => parts.to_vec(),
            });
        }
        let unit = &mut *self.unit;
        let relaxed_math = unit.request.options.unsafe_math;
        let declare = &mut |name: &str, params: &[Type], results: &[Type]| {
            unit.routine(name, params, results)
        };
        let unit = builtins::Unit { declare, relaxed_math };
        Ok(Args::from_vec(builtins::emit(overload, &mut self.b, unit, &given)))
    }

    /// Gives a function's integer results the width of the type, or makes truth values of them.
    pub(super) fn fit(&mut self, ty: Ty, mut results: Args) -> Result<Args> {
        if let Some((lane, _)) = self.unit.types.number(ty) {
            for result in &mut results {
                *result = match lane {
                    _ if !self.b.ty(*result).is_int() => *result,
                    Lane::Bool => self.b.cmp_imm(Cmp::Ne, *result, 0),
                    Lane::Int(_) => self.b.resize(lane.ir(), *result, false),
                    Lane::Float(_) => *result,
                };
            }
        }
        ensure!(self.have_type(&results, ty)?, "its result has the wrong type");
        Ok(results)
    }

    pub(super) fn builtin_value(&mut self, builtin: BuiltIn, ty: Ty) -> Result<Args> {
        use BuiltIn::*;
        let (name, by_dimension) = match builtin {
            GlobalInvocationId => ("get_global_id", true),
            LocalInvocationId => ("get_local_id", true),
            WorkgroupId => ("get_group_id", true),
            GlobalOffset => ("get_global_offset", true),
            GlobalSize => ("get_global_size", true),
            WorkgroupSize => ("get_local_size", true),
            EnqueuedWorkgroupSize => ("get_enqueued_local_size", true),
            NumWorkgroups => ("get_num_groups", true),
            WorkDim => ("get_work_dim", false),
            GlobalLinearId => ("get_global_linear_id", false),
            LocalInvocationIndex => ("get_local_linear_id", false),
            SubgroupSize => ("get_sub_group_size", false),
            SubgroupMaxSize => ("get_max_sub_group_size", false),
            NumSubgroups => ("get_num_sub_groups", false),
            NumEnqueuedSubgroups => ("get_enqueued_num_sub_groups", false),
            SubgroupId => ("get_sub_group_id", false),
            SubgroupLocalInvocationId => ("get_sub_group_local_id", false),
            SubgroupEqMask => ("get_sub_group_eq_mask", false),
            SubgroupGeMask => ("get_sub_group_ge_mask", false),
            SubgroupGtMask => ("get_sub_group_gt_mask", false),
            SubgroupLeMask => ("get_sub_group_le_mask", false),
            SubgroupLtMask => ("get_sub_group_lt_mask", false),
            _ => bail!("OpenCL has no built-in variable {builtin:?}"),
        };
        let values = if by_dimension {
            let dimensions = [0, 1, 2].map(|dimension| self.b.int(Type::I32, dimension));
            self.builtin_by_lane(name, &[Arg::number(Scalar::UInt, &dimensions)])?
        } else {
            self.builtin(name, &[])?
        };
        self.fit(ty, values).map_err(|_| format!("the variable {builtin:?} has the wrong type"))
    }

    /// The address of a private copy of a built-in variable.
    pub(super) fn builtin_variable(&mut self, builtin: BuiltIn, ty: Ty) -> Result<Value> {
        let values = self.builtin_value(builtin, ty)?;
        Ok(self.spill(ty, &values)?.address)
    }
}
