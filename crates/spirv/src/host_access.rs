//! Variables that the host reads and writes by name, as SYCL's `device_global` is.
//!
//! Each gets a kernel for each direction, so no device has to tell where its variables are. Such a
//! kernel takes a buffer and an offset into the variable, and each work-item copies one byte.

use weftcl_ir::{
    Access, ArgInfo, ArgKind, BinOp, Builder, Function, GlobalId, KernelInfo, Linkage, Module, Op,
    Query, Space, Type,
};

/// How the names of these kernels start. They are not listed among a program's own.
pub const PREFIX: &str = "weft.host.";

pub fn kernel_name(variable: &str, writes: bool) -> String {
    format!("{PREFIX}{}.{variable}", if writes { "write" } else { "read" })
}

/// The size of the variable that such a kernel copies.
pub fn variable_size(module: &Module, kernel: &Function) -> Option<u64> {
    kernel.values.keys().find_map(|value| match kernel.op(value) {
        Op::GlobalAddr(variable) => Some(module.globals[variable].size),
        _ => None,
    })
}

pub(crate) fn kernel(name: &str, variable: GlobalId, writes: bool) -> Function {
    let arg = |kind| ArgInfo {
        name: String::new(),
        type_name: String::new(),
        kind,
        is_const: false,
        is_volatile: false,
        is_restrict: false,
    };
    let args = [ArgKind::Pointer(Space::Global), ArgKind::Scalar].map(arg).into();
    let mut func = Function::new(kernel_name(name, writes), vec![Type::PTR, Type::I64], Vec::new());
    // Several units may define one variable.
    (func.linkage, func.kernel) =
        (Linkage::Weak, Some(KernelInfo { args, ..KernelInfo::default() }));
    let mut b = Builder::define(&mut func);
    let [buffer, offset] = [0, 1].map(|index| b.func.blocks[Function::ENTRY].params[index]);
    let id = b.inst(Op::Query(Query::GlobalId, 0), Type::I64, &[]);
    let start = b.inst(Op::GlobalAddr(variable), Type::PTR, &[]);
    let start = b.binary(BinOp::PtrAdd, start, offset);
    let [from, to] = if writes { [buffer, start] } else { [start, buffer] };
    let [from, to] = [from, to].map(|base| b.binary(BinOp::PtrAdd, base, id));
    let access = Access::natural(Space::Global, Type::I8);
    let byte = b.load(Type::I8, access, from);
    b.store(access, to, byte);
    b.ret(&[]);
    func
}
