//! What can be asked of a pointer into the generic address space.

use weftcl_ir::{self as ir, Cmp, HostCall, Space, Value};

use crate::emit::Emitter;
use crate::signature::{Expand::Each, *};
use crate::{Features, Pointee, Pointer, Type};

const OFFERED: fn(&Features) -> bool = |features| features.generic_address_space;
const ANY: Shape = |c| generic(c.arg).map(Type::Pointer);
const GLOBAL: Shape = |c| result(c, Space::Global);
const LOCAL: Shape = |c| result(c, Space::Local);
const PRIVATE: Shape = |c| result(c, Space::Private);

pub const ROWS: &[Row] = &[
    row("to_global", &[plain(&[ANY], GLOBAL)], Each(|e, a| narrowed(e, a[0], Space::Global)))
        .with(OFFERED),
    row("to_local", &[plain(&[ANY], LOCAL)], Each(|e, a| narrowed(e, a[0], Space::Local)))
        .with(OFFERED),
    row("to_private", &[plain(&[ANY], PRIVATE)], Each(|e, a| narrowed(e, a[0], Space::Private)))
        .with(OFFERED),
    row("get_fence", &[plain(&[ANY], UINT)], Each(fence_flags)).with(OFFERED),
];

/// The type of an argument that converts to a generic pointer, as no constant one does.
fn generic(arg: Type) -> Option<Pointer> {
    let (space, pointee) = (Space::Generic, Pointee::Void);
    match arg {
        Type::Pointer(pointer) if pointer.space != Space::Constant => Some(pointer),
        Type::Zero => Some(Pointer { space, pointee, is_const: false, is_volatile: false }),
        _ => None,
    }
}

fn result(choice: &Choice, space: Space) -> Option<Type> {
    Some(Type::Pointer(Pointer { space, ..generic(*choice.args.first()?)? }))
}

/// The pointer if it points into the space, and otherwise null.
fn narrowed(e: &mut Emitter, pointer: Value, space: Space) -> Value {
    let found = match e.space(0) {
        Space::Generic => e.host(HostCall::SpaceOf, &[pointer], ir::Type::I64),
        named => e.int(ir::Type::I64, named as i64),
    };
    let (is_there, null) = (e.cmp_imm(Cmp::Eq, found, space as i64), e.int(ir::Type::PTR, 0));
    e.pick(is_there, pointer, null)
}

/// `CLK_LOCAL_MEM_FENCE` for local memory, and `CLK_GLOBAL_MEM_FENCE` for all else.
fn fence_flags(e: &mut Emitter, a: &[Value]) -> Value {
    let in_local = narrowed(e, a[0], Space::Local);
    let is_local = e.cmp_imm(Cmp::Ne, in_local, 0);
    let [local, global] = [1, 2].map(|flag| e.int(ir::Type::I32, flag));
    e.select(is_local, local, global)
}
