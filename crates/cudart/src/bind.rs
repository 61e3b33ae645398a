//! Makes a module of PTX complete: supplies the functions that our headers declare, and what the
//! runtime needs to reach the module's variables.

use std::fmt::Write;

use weftcl_clc::{self as clc, Features, Options, Outcome};
use weftcl_ir::{
    Access, ArgInfo, ArgKind, Atomic, AtomicOp, Builder, FuncId, Function, Global, GlobalId,
    HostCall, KernelInfo, Linkage, Module, Op, Order, RelocTarget, Scope, Space, Type, Value,
};
use weftcl_ptx_reader::{Kernel, Model, TRAP};

use crate::error::Code;

/// The kernel that is run once on each device. It is given the device's status word, and a place
/// for the address of each of [`Bound::variables`].
pub const SETUP: &str = "weft.setup";

pub struct Bound {
    pub module: Module,
    /// By name, because the functions have been numbered anew.
    pub kernels: Vec<(String, Kernel)>,
    /// The name and the size of each variable that the host knows and the module has.
    pub variables: Vec<(String, usize)>,
}

/// `shadowed` are the variables that the host may read and write. A failure is a sentence.
pub fn bind(ptx: &str, shadowed: &[&str], features: &Features) -> Result<Bound, String> {
    let program =
        weftcl_ptx_reader::read(ptx, Model::Flat).map_err(|error| format!("PTX {error}"))?;
    let mut module = program.module;
    let name = |kernel: Kernel| (module.functions[kernel.id].name.clone(), kernel);
    let kernels: Vec<_> = program.kernels.into_iter().map(name).collect();
    let is_known =
        |global: &Global| global.space != Space::Local && shadowed.contains(&global.name.as_str());
    let known: Vec<_> =
        module.globals.iter().filter(|each| is_known(each.1)).map(|each| each.0).collect();
    let writable: Vec<_> =
        known.iter().copied().filter(|&id| module.globals[id].space == Space::Global).collect();
    kernels.iter().for_each(|(_, kernel)| allow_aliases(&mut module, kernel.id, &writable));
    // What the host may change is no constant for the optimiser.
    known.iter().for_each(|&id| module.globals[id].space = Space::Global);
    let variables = known.iter().map(|&id| &module.globals[id]);
    let variables = variables.map(|global| (global.name.clone(), global.size as usize)).collect();

    let status = supply_services(&mut module);
    if status.is_some() || !known.is_empty() {
        module.functions.push(setup(status, &known));
    }
    module.drop_unreachable();
    let wrappers: String = module.undefined().filter_map(wrapper).collect();
    if !wrappers.is_empty() {
        let options = Options { no_warnings: true, ..Options::default() };
        let text = clc::preprocess(wrappers.as_bytes(), &[], &options, features);
        let library = value(text.and_then(|text| clc::compile(&text, &options, features)))?;
        module = weftcl_ir::link(vec![module, library]).map_err(|error| error.to_string())?;
    }
    Ok(Bound { module: value(clc::finish(module))?, kernels, variables })
}

fn value<T>(outcome: Outcome<T>) -> Result<T, String> {
    outcome.value.ok_or_else(|| outcome.log.trim_start_matches("error: ").trim_end().to_owned())
}

fn pointer(name: &str) -> ArgInfo {
    let (name, type_name, kind) =
        (name.to_owned(), "void*".to_owned(), ArgKind::Pointer(Space::Global));
    ArgInfo { name, type_name, kind, is_const: false, is_volatile: false, is_restrict: false }
}

/// The optimiser takes it that no argument points into a variable. Here one may, so a kernel that
/// names such a variable gets its pointers as mere numbers.
fn allow_aliases(module: &mut Module, kernel: FuncId, variables: &[GlobalId]) {
    let reached = module.reachable([RelocTarget::Function(kernel)]);
    if variables.iter().any(|&id| reached.contains(&RelocTarget::Global(id))) {
        let args = module.functions[kernel].kernel.iter_mut().flat_map(|info| &mut info.args);
        args.filter(|arg| arg.kind == ArgKind::Pointer(Space::Global))
            .for_each(|arg| arg.kind = ArgKind::Scalar);
    }
}

fn params(b: &Builder) -> Vec<Value> {
    b.func.blocks[Function::ENTRY].params.clone()
}

/// Gives the variable that holds the address of the status word, if anything can fail.
fn supply_services(module: &mut Module) -> Option<GlobalId> {
    let mut status = None;
    for func in module.functions.values_mut().filter(|func| !func.is_defined()) {
        let code = match (func.name.as_str(), &func.params[..], &func.results[..]) {
            (TRAP, [], []) => Code::LaunchFailure,
            ("__weft_assertion_failed", [], []) => Code::Assert,
            ("__weft_printf", [Type::I64, Type::I64, Type::I64], [Type::I32]) => {
                let mut b = Builder::define(func);
                let result = b.inst(Op::Host(HostCall::Printf), Type::I64, &params(&b));
                let result = b.resize(Type::I32, result, true);
                b.ret(&[result]);
                continue;
            }
            _ => continue,
        };
        let variable = *status.get_or_insert_with(|| {
            let (name, init, relocs) = ("weft.status".to_owned(), Some(Vec::new()), Vec::new());
            let (linkage, space) = (Linkage::Internal, Space::Global);
            module.globals.push(Global { name, linkage, space, size: 8, align: 8, init, relocs })
        });
        let mut b = Builder::define(func);
        let variable = b.inst(Op::GlobalAddr(variable), Type::PTR, &[]);
        let word = b.load(Type::PTR, Access::natural(Space::Global, Type::PTR), variable);
        let first = Atomic {
            op: AtomicOp::CmpXchg,
            space: Space::Global,
            order: Order::Relaxed,
            scope: Scope::System,
        };
        let args = [word, b.int(Type::I32, 0), b.int(Type::I32, code as i64)];
        b.inst(Op::Atomic(first), Type::I32, &args);
        b.ret(&[]);
    }
    status
}

fn setup(status: Option<GlobalId>, variables: &[GlobalId]) -> Function {
    let mut func = Function::new(SETUP, vec![Type::PTR; 2], Vec::new());
    let args = ["status", "addresses"].map(pointer).into();
    func.kernel = Some(KernelInfo { args, ..KernelInfo::default() });
    let mut b = Builder::define(&mut func);
    let (args, access) = (params(&b), Access::natural(Space::Global, Type::PTR));
    if let Some(status) = status {
        let variable = b.inst(Op::GlobalAddr(status), Type::PTR, &[]);
        b.store(access, variable, args[0]);
    }
    for (index, &id) in (0..).zip(variables) {
        let (place, address) =
            (b.offset(args[1], 8 * index), b.inst(Op::GlobalAddr(id), Type::PTR, &[]));
        b.store(access, place, address);
    }
    b.ret(&[]);
    func
}

/// The OpenCL C for a function that `include/weft/maths.h` names after a built-in. PTX passes bits.
fn wrapper(symbol: &str) -> Option<String> {
    let (letters, name) = symbol.strip_prefix("__weft_cl_")?.split_once('_')?;
    let types = letters.chars().map(|letter| match letter {
        'f' => Some(("float", "uint")),
        'd' => Some(("double", "ulong")),
        'i' => Some(("int", "uint")),
        _ => None,
    });
    let types = types.collect::<Option<Vec<_>>>()?;
    let ((_, result), params) = types.split_first()?;
    let (mut declared, mut passed) = (String::new(), String::new());
    for (index, (ty, bits)) in params.iter().enumerate() {
        let comma = if index > 0 { ", " } else { "" };
        let _ = write!(declared, "{comma}{bits} a{index}")
            .and(write!(passed, "{comma}as_{ty}(a{index})"));
    }
    Some(format!("{result} {symbol}({declared}) {{ return as_{result}({name}({passed})); }}\n"))
}
