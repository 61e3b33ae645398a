//! Makes a module of PTX complete: supplies the functions that our headers declare, and what the
//! runtime needs to reach the module's variables.

use std::fmt::Write;

use weftcl_clc::{self as clc, Features, Options, Outcome};
use weftcl_ir::{
    Access, ArgInfo, ArgKind, Atomic, AtomicOp, Builder, FuncId, Function, Global, GlobalId,
    HostCall, KernelInfo, Linkage, Module, Op, Order, RelocTarget, Scope, Space, Table, Type,
    Value,
};
use weftcl_ptx_reader::{Kernel, Model, Program, TRAP};

use crate::error::Code;
use crate::heap;

/// The kernel that is run once on each device. Its argument is a list of addresses: it reads one for
/// each of [`Bound::needs`], and after them writes that of each of [`Bound::variables`].
pub const SETUP: &str = "weft.setup";

/// `__managed__` is this alignment or a larger one: clang passes no other mark on to PTX.
pub const MANAGED_ALIGN: u32 = 4096;

/// An address that the device code is told when it is loaded.
#[derive(Clone, PartialEq, Eq)]
pub enum Need {
    Status,
    Heap,
    /// The host's shadow of a `__managed__` variable, which kernels use in its place.
    Managed {
        name: String,
        size: usize,
    },
}

pub struct Bound {
    pub module: Module,
    /// By name, because the functions have been numbered anew.
    pub kernels: Vec<(String, Kernel)>,
    pub needs: Vec<Need>,
    /// The name and the size of each other variable that the host knows and the module has.
    pub variables: Vec<(String, usize)>,
}

pub fn read(texts: &[&str]) -> Result<Program, String> {
    weftcl_ptx_reader::read_all(texts, Model::Flat).map_err(|error| format!("PTX {error}"))
}

pub fn is_managed(global: &Global) -> bool {
    global.space == Space::Global && global.align >= MANAGED_ALIGN && global.init.is_some()
}

/// The host has no shadow of a `static` variable that it does not name, but a kernel can hand it the
/// address. Its C++ name tells such a variable from clang's own strings and tables.
fn is_internal_variable(global: &Global) -> bool {
    global.name.starts_with("_Z") && !global.name.starts_with("_ZT")
}

/// What the whole module may call a file's kernel or variable, the more exact name first.
pub type Names = [String; 2];

/// `shadowed` are the variables that the host may read and write. A failure is a sentence.
pub fn bind(texts: &[&str], shadowed: &[Names], features: &Features) -> Result<Bound, String> {
    let mut program = read(texts)?;
    // The checker should see the races that this hides.
    if !features.marks {
        program.keep_warps_in_step();
    }
    let Program { mut module, kernels, .. } = program;
    let name = |kernel: Kernel| (module.functions[kernel.id].name.clone(), kernel);
    let kernels: Vec<_> = kernels.into_iter().map(name).collect();
    let exists = |name: &&String| module.globals.values().any(|global| global.name == **name);
    let shadowed: Vec<_> = shadowed.iter().filter_map(|names| names.iter().find(exists)).collect();
    let is_known =
        |global: &Global| global.space != Space::Local && shadowed.contains(&&global.name);
    let (managed, known): (Vec<_>, Vec<_>) = (module.globals.keys())
        .filter(|&id| is_known(&module.globals[id]))
        .partition(|&id| is_managed(&module.globals[id]));
    let is_writable = |&id: &GlobalId| {
        let global = &module.globals[id];
        let is_variable = known.contains(&id) || is_internal_variable(global);
        global.space == Space::Global && is_variable && !managed.contains(&id)
    };
    let writable: Vec<_> = module.globals.keys().filter(is_writable).collect();
    kernels.iter().for_each(|(_, kernel)| allow_aliases(&mut module, kernel.id, &writable));
    // What the host may change is no constant for the optimiser.
    known.iter().for_each(|&id| module.globals[id].space = Space::Global);
    let variables = known.iter().map(|&id| &module.globals[id]);
    let variables = variables.map(|global| (global.name.clone(), global.size as usize)).collect();

    let mut holders = Holders::new();
    redirect(&mut module, &managed, &mut holders)?;
    let mut source: String = module.undefined().filter_map(wrapper).collect();
    if module.undefined().any(|name| ["__weft_malloc", "__weft_free"].contains(&name)) {
        source += heap::SOURCE;
    }
    if !source.is_empty() {
        let options = Options { no_warnings: true, version: Some(300), ..Options::default() };
        let text = clc::preprocess(source.as_bytes(), &[], &options, features);
        let library = value(text.and_then(|text| clc::compile(&text, &options, features)))?;
        // The first unit's symbols keep their numbers.
        module = weftcl_ir::link(vec![module, library]).map_err(|error| error.to_string())?;
    }
    supply_services(&mut module, &mut holders);
    if !holders.is_empty() || !known.is_empty() {
        module.functions.push(setup(&holders, &known));
    }
    module.drop_unreachable();
    let needs = holders.into_iter().map(|(need, _)| need).collect();
    Ok(Bound { module: value(clc::finish(module))?, kernels, needs, variables })
}

fn value<T>(outcome: Outcome<T>) -> Result<T, String> {
    outcome.value.ok_or_else(|| outcome.log.trim_start_matches("error: ").trim_end().to_owned())
}

fn pointer(name: &str) -> ArgInfo {
    let (name, type_name, kind) =
        (name.to_owned(), "void*".to_owned(), ArgKind::Pointer(Space::Global));
    ArgInfo { name, type_name, kind, is_const: false, is_volatile: false, is_restrict: false }
}

/// A launch of disjoint arguments is taken to have none that points into a variable. Here one may, so
/// a kernel that names such a variable gets its pointers as mere numbers.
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

/// Each need, and the variable that holds its address.
type Holders = Vec<(Need, GlobalId)>;

fn holder(globals: &mut Table<GlobalId, Global>, holders: &mut Holders, need: Need) -> GlobalId {
    holders.iter().find(|held| held.0 == need).map(|held| held.1).unwrap_or_else(|| {
        let (name, init) = (format!("weft.need{}", holders.len()), Some(Vec::new()));
        let (linkage, space, relocs) = (Linkage::Internal, Space::Global, Vec::new());
        let id = globals.push(Global { name, linkage, space, size: 8, align: 8, init, relocs });
        holders.push((need, id));
        id
    })
}

fn word() -> Access {
    Access::natural(Space::Global, Type::PTR)
}

fn held(b: &mut Builder, holder: GlobalId) -> Value {
    let place = b.inst(Op::GlobalAddr(holder), Type::PTR, &[]);
    b.load(Type::PTR, word(), place)
}

/// Makes each mention of a managed variable fetch the address of its shadow.
fn redirect(
    module: &mut Module,
    managed: &[GlobalId],
    holders: &mut Holders,
) -> Result<(), String> {
    for &id in managed {
        let (name, size) = (module.globals[id].name.clone(), module.globals[id].size as usize);
        let mut relocs = module.globals.values().flat_map(|global| &global.relocs);
        if !module.globals[id].relocs.is_empty()
            || relocs.any(|it| it.target == RelocTarget::Global(id))
        {
            return Err(format!("an initialiser joins the __managed__ `{name}` with an address"));
        }
        let holder = holder(&mut module.globals, holders, Need::Managed { name, size });
        for func in module.functions.values_mut() {
            for block in func.blocks.keys() {
                for inst in std::mem::take(&mut func.blocks[block].insts) {
                    if func.op(inst) == Op::GlobalAddr(id) {
                        let place =
                            Builder::at(func, block).inst(Op::GlobalAddr(holder), Type::PTR, &[]);
                        let data = &mut func.values[inst];
                        (data.op, data.args) = (Op::Load(word()), [place][..].into());
                    }
                    func.blocks[block].insts.push(inst);
                }
            }
        }
    }
    Ok(())
}

fn supply_services(module: &mut Module, holders: &mut Holders) {
    for func in module.functions.values_mut().filter(|func| !func.is_defined()) {
        let mut holder = |need| holder(&mut module.globals, holders, need);
        match (func.name.as_str(), &func.params[..], &func.results[..]) {
            (TRAP, [], []) => fail(func, holder(Need::Status), Code::LaunchFailure),
            ("__weft_assertion_failed", [], []) => fail(func, holder(Need::Status), Code::Assert),
            ("__weft_printf", [Type::I64, Type::I64, Type::I64], [Type::I32]) => {
                let mut b = Builder::define(func);
                let result = b.inst(Op::Host(HostCall::Printf), Type::I64, &params(&b));
                let result = b.resize(Type::I32, result, true);
                b.ret(&[result]);
            }
            ("__weft_heap", [], [Type::I64]) => {
                let mut b = Builder::define(func);
                let heap = held(&mut b, holder(Need::Heap));
                b.ret(&[heap]);
            }
            _ => {}
        }
    }
}

/// Defines a function that leaves a code in the status word, unless one is there.
fn fail(func: &mut Function, status: GlobalId, code: Code) {
    let mut b = Builder::define(func);
    let (op, space) = (AtomicOp::CmpXchg, Space::Global);
    let first = Atomic { op, space, order: Order::Relaxed, scope: Scope::System };
    let args = [held(&mut b, status), b.int(Type::I32, 0), b.int(Type::I32, code as i64)];
    b.inst(Op::Atomic(first), Type::I32, &args);
    b.ret(&[]);
}

fn setup(holders: &Holders, variables: &[GlobalId]) -> Function {
    let mut func = Function::new(SETUP, vec![Type::PTR], Vec::new());
    func.kernel = Some(KernelInfo { args: vec![pointer("addresses")], ..KernelInfo::default() });
    let mut b = Builder::define(&mut func);
    let list = params(&b)[0];
    for (index, &id) in holders.iter().map(|held| &held.1).chain(variables).enumerate() {
        let entry = b.offset(list, 8 * index as i64);
        let variable = b.inst(Op::GlobalAddr(id), Type::PTR, &[]);
        if index < holders.len() {
            let given = b.load(Type::PTR, word(), entry);
            b.store(word(), variable, given);
        } else {
            b.store(word(), entry, variable);
        }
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
