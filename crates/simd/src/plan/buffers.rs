//! What a kernel does with each of its buffer arguments.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::inspect::{origin, used_values};
use weftcl_ir::{ArgKind, AtomicOp, Function, Op, Order, Space, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    None,
    /// Plain stores.
    Output,
    /// Atomic additions of this type, whose results are not used.
    Sums(Type),
    Other,
}

/// By argument; empty if the kernel orders its accesses for others to see, or if some cannot be
/// traced to an argument.
pub fn uses(kernel: &Function) -> Vec<Use> {
    let (cfg, params) = (Cfg::new(kernel), &kernel.blocks[Function::ENTRY].params);
    let is_used = used_values(kernel, &cfg);

    // A number may be the address of anything, another argument's buffer included.
    let is_number = |index: usize| {
        kernel.kernel.as_ref().is_some_and(|info| info.args[index].kind == ArgKind::Scalar)
    };

    let mut uses = vec![Use::None; params.len()];
    for inst in cfg.insts(kernel) {
        let (space, this) = match kernel.op(inst) {
            Op::Load(access) if !access.volatile => (access.space, Use::Other),
            Op::Store(access) if !access.volatile => (access.space, Use::Output),
            Op::Atomic(atomic) if atomic.space == Space::Local => continue,
            Op::Atomic(atomic)
                if (atomic.op, atomic.order) == (AtomicOp::Add, Order::Relaxed)
                    && !is_used[inst] =>
            {
                (atomic.space, Use::Sums(kernel.ty(inst)))
            }
            Op::SubGroup(_) => continue,
            op if op.has_effect() && op != Op::Barrier => return Vec::new(),
            _ => continue,
        };
        let root = origin(kernel, kernel.args(inst)[0]);
        match params.iter().position(|&param| param == root).filter(|&index| !is_number(index)) {
            Some(index) if uses[index] == Use::None => uses[index] = this,
            Some(index) if uses[index] != this => uses[index] = Use::Other,
            None if space.may_overlap(Space::Global) && !is_pixels(kernel, root) => {
                return Vec::new();
            }
            _ => {}
        }
    }
    uses
}

/// Whether a pointer was read from an image's descriptor.
fn is_pixels(kernel: &Function, pointer: Value) -> bool {
    if !matches!(kernel.op(pointer), Op::Load(access) if access.space == Space::Constant) {
        return false;
    }
    let root = origin(kernel, kernel.args(pointer)[0]);
    let args = kernel.kernel.iter().flat_map(|info| &info.args);
    args.zip(&kernel.blocks[Function::ENTRY].params)
        .any(|(arg, &param)| param == root && matches!(arg.kind, ArgKind::Image(..)))
}
