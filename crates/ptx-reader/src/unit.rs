//! The module's names, and the signatures of its functions.
//!
//! A `.func` takes and returns its parameters as runs of integers. All `.extern .shared` arrays
//! start at one address, which is a last, hidden parameter of every function that has a body.

use rustc_hash::{FxHashMap, FxHashSet};
use weftcl_ir::{
    ArgInfo, ArgKind, FuncId, Function, GlobalId, KernelInfo, Linkage, Module, Op, Query,
    RelocTarget, Space, Table, Type,
};

use crate::syntax::{self, Item, Prototype, Text, Variable, Visibility};
use crate::types::StateSpace;
use crate::{Fault, Isa, Kernel, Model, Program, Result, body};

/// Keeps a function's list of parameters within reason.
const MAX_PARAM_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy)]
pub enum Symbol {
    Variable(GlobalId),
    DynamicShared,
    Function(FuncId),
}

pub struct Unit<'a> {
    pub module: Module,
    pub model: Model,
    pub isa: Isa,
    pub symbols: FxHashMap<&'a str, Symbol>,
    pub prototypes: FxHashMap<FuncId, &'a Prototype<'a>>,
    /// The index in the module of each `.file` number.
    pub files: FxHashMap<u64, u16>,
    pub dynamic_shared: bool,
    /// A shared word in which a block counts its threads, once something needs it.
    pub counter: Option<GlobalId>,
    /// The names of the functions that have a body somewhere in the text.
    defined: FxHashSet<&'a str>,
    kernels: Vec<Kernel>,
}

pub fn translate<'a>(text: &'a Text<'a>, model: Model) -> Result<Program, Fault> {
    let mut unit = Unit {
        module: Module::default(),
        model,
        isa: text.isa,
        symbols: FxHashMap::default(),
        prototypes: FxHashMap::default(),
        files: FxHashMap::default(),
        dynamic_shared: false,
        counter: None,
        defined: FxHashSet::default(),
        kernels: Vec::new(),
    };
    if model == Model::Strict {
        unit.module.files.push("ptx".into());
    }
    text.items.iter().for_each(|(item, _)| unit.survey(item));
    for (item, line) in &text.items {
        let here = |message| (*line, message);
        match item {
            Item::File(..) => {}
            Item::Variable(variable) => unit.module_variable(variable).map_err(here)?,
            Item::Function(function) => {
                let id = unit.declare(function).map_err(here)?;
                if let Some(statements) = &function.body {
                    body::define(&mut unit, id, function, statements, *line)?;
                }
            }
        }
    }
    unit.module.resolve_indirect_calls();
    unit.size_sub_groups();
    Ok(Program { module: unit.module, kernels: unit.kernels, isa: text.isa })
}

pub fn linkage(visibility: Visibility) -> Linkage {
    match visibility {
        Visibility::Internal => Linkage::Internal,
        Visibility::Weak => Linkage::Weak,
        Visibility::Visible | Visibility::Extern => Linkage::External,
    }
}

/// The type and the number of the values that carry a parameter of a `.func`.
pub fn pieces(param: &Variable) -> (Type, u64) {
    let size = param.extent.size;
    let ty = match size {
        _ if !param.aggregate => param.ty.ir(),
        _ if size.is_multiple_of(8) && param.extent.align >= 8 => Type::I64,
        _ if size.is_multiple_of(4) => Type::I32,
        _ => Type::I8,
    };
    (ty.as_int(), size.max(1) / u64::from(ty.bytes()))
}

pub fn flatten(params: &[Variable]) -> Result<Vec<Type>> {
    let bytes = params.iter().fold(0, |sum, param| param.extent.size.saturating_add(sum));
    ensure!(bytes <= MAX_PARAM_BYTES, "the parameters take more than {MAX_PARAM_BYTES} bytes");
    let run = |(ty, count)| std::iter::repeat_n(ty, count as usize);
    Ok(params.iter().map(pieces).flat_map(run).collect())
}

impl<'a> Unit<'a> {
    /// Notes what must be known before the item's turn comes.
    fn survey(&mut self, item: &'a Item<'a>) {
        match item {
            Item::File(number, path) if self.model == Model::Flat => {
                self.files.insert(*number, self.module.files.len() as u16);
                self.module.files.push(path.clone());
            }
            Item::Variable(variable) => self.dynamic_shared |= variable.is_dynamic_shared(),
            Item::Function(function) if function.body.is_some() => {
                self.defined.insert(function.name);
            }
            _ => {}
        }
    }

    fn declare(&mut self, function: &'a syntax::Function<'a>) -> Result<FuncId> {
        let (name, prototype) = (function.name, &function.prototype);
        let mut func = if function.is_entry {
            self.entry(function)?
        } else {
            Function::new(name, flatten(&prototype.params)?, flatten(&prototype.results)?)
        };
        if !function.is_entry {
            func.linkage = linkage(function.visibility);
        }
        if self.dynamic_shared && self.defined.contains(name) {
            func.params.push(Type::PTR);
        }
        let id = match self.symbols.get(name) {
            None => self.module.functions.push(func),
            Some(&Symbol::Function(id)) => {
                let held = &self.module.functions[id];
                ensure!(!held.is_defined() || function.body.is_none(), "`{name}` is defined twice");
                let same = (&held.params, &held.results) == (&func.params, &func.results);
                let same = same && held.kernel.is_some() == function.is_entry;
                ensure!(same, "`{name}` was declared with other parameters");
                if function.body.is_some() {
                    self.module.functions[id] = func;
                }
                id
            }
            Some(_) => bail!("`{name}` is already a variable"),
        };
        self.symbols.insert(name, Symbol::Function(id));
        self.prototypes.insert(id, prototype);
        if function.is_entry && function.body.is_some() {
            self.kernels.push(Kernel {
                id,
                params: prototype.params.iter().map(|param| param.extent).collect(),
                dynamic_shared: self.dynamic_shared,
                max_threads: function.max_size.map(|sizes| sizes.iter().product()),
            });
        }
        Ok(id)
    }

    fn entry(&self, function: &syntax::Function) -> Result<Function> {
        let arg = |name: &str, type_name: String, kind| ArgInfo {
            name: name.to_owned(),
            type_name,
            kind,
            is_const: false,
            is_volatile: false,
            is_restrict: false,
        };
        let (mut args, mut types) = (Vec::new(), Vec::new());
        for param in &function.prototype.params {
            ensure!(param.space == StateSpace::Param, "an entry's parameters are `.param`");
            let bytes = ArgKind::Bytes { size: param.extent.size, align: param.extent.align };
            let (kind, ty) =
                if param.aggregate { (bytes, Type::PTR) } else { (ArgKind::Scalar, param.ty.ir()) };
            args.push(arg(param.name, param.ty.to_string(), kind));
            types.push(ty);
        }
        if self.dynamic_shared {
            args.push(arg("shared", "char*".into(), ArgKind::Pointer(Space::Local)));
        }
        let mut func = Function::new(function.name, types, Vec::new());
        let required_size = function.required_size;
        func.kernel = Some(KernelInfo { args, required_size, ..KernelInfo::default() });
        Ok(func)
    }

    /// A function that whoever takes the module will supply.
    pub fn external(&mut self, name: &str, params: &[Type], results: &[Type]) -> FuncId {
        let same =
            |func: &Function| func.name == name && func.params == params && func.results == results;
        let held = self.module.functions.iter().find(|(_, func)| same(func)).map(|(id, _)| id);
        held.unwrap_or_else(|| {
            self.module.functions.push(Function::new(name, params.to_vec(), results.to_vec()))
        })
    }

    /// A kernel that can tell its warps apart needs sub-groups of their size.
    fn size_sub_groups(&mut self) {
        let sees_warps = |func: &Function| {
            let mut insts = func.blocks.values().flat_map(|block| &block.insts);
            insts.any(|&inst| {
                matches!(func.op(inst), Op::SubGroup(_) | Op::Query(Query::SubGroupLane, _))
            })
        };
        let sees: Table<FuncId, bool> = self.module.functions.values().map(sees_warps).collect();
        for kernel in &self.kernels {
            let reached = self.module.reachable([RelocTarget::Function(kernel.id)]);
            let needs = reached
                .iter()
                .any(|target| matches!(*target, RelocTarget::Function(id) if sees[id]));
            if let Some(info) = &mut self.module.functions[kernel.id].kernel {
                info.sub_group_size = needs.then_some(32);
            }
        }
    }
}
