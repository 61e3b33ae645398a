//! Which facts about a launch would make a kernel's code better.

use weftcl_ir::{ArgKind, FuncId, Module, Op, Query};

use crate::Interest;
use crate::plan::cooperates;

/// Integers decide strides, trip counts and divisors. Floats rarely decide anything, and often
/// change between launches.
pub fn interest(module: &Module, kernel: FuncId) -> Interest {
    let func = &module.functions[kernel];
    let args = func.kernel.iter().flat_map(|info| &info.args).zip(&func.params);
    let matters = |kind, is_int| match kind {
        ArgKind::Scalar => is_int,
        ArgKind::Image(..) | ArgKind::Sampler => true,
        ArgKind::Bytes { .. } | ArgKind::Pointer(_) | ArgKind::Pipe(_) | ArgKind::Queue => false,
    };
    let is_of_group = |op| {
        use Query::{EnqueuedLocalSize, GroupId, LocalId, LocalSize, NumGroups};
        matches!(op, Op::SubGroup(_) | Op::Query(Query::SubGroupLane, _))
            || matches!(
                op,
                Op::Query(LocalId | GroupId | LocalSize | EnqueuedLocalSize | NumGroups, _)
            )
    };
    let mut values = module.functions.values().flat_map(|func| func.values.values());
    let local_size = values.any(|value| is_of_group(value.op)) || cooperates(module, func);
    Interest { local_size, args: args.map(|(arg, ty)| matters(arg.kind, ty.is_int())).collect() }
}
