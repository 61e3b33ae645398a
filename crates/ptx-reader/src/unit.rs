//! The module's names, and the signatures of its functions.
//!
//! Several texts may make one module. They share their `.visible` and `.weak` functions, and the
//! variables that one of them imports. Each keeps its other names and its entries to itself.
//!
//! A `.func` takes and returns its parameters as runs of integers. All `.extern .shared` arrays
//! start at one address, which is a last, hidden parameter of every function that has a body.

use rustc_hash::{FxHashMap, FxHashSet};
use weftcl_ir::{
    ArgInfo, ArgKind, FuncId, Function, GlobalId, KernelInfo, Linkage, Module, RelocTarget, Space,
    Type,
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
    /// The functions that name an `.extern .shared` array.
    pub sharers: FxHashSet<FuncId>,
    /// A shared word in which a block counts its threads, once something needs it.
    pub counter: Option<GlobalId>,
    /// The names of the functions that have a body in some text.
    defined: FxHashSet<&'a str>,
    /// The names of the variables that some text does not define for itself alone.
    imported: FxHashSet<&'a str>,
    /// The number of the text that is being read.
    text: usize,
    /// The names that texts have kept to themselves, and the first text that had each.
    private: FxHashMap<&'a str, usize>,
    kernels: Vec<Kernel>,
}

/// A fault comes with the number of its text.
pub fn translate<'a>(texts: &'a [Text<'a>], model: Model) -> Result<Program, (usize, Fault)> {
    let mut unit = Unit {
        module: Module { language: weftcl_ir::Language::Ptx, ..Module::default() },
        model,
        isa: Isa { version: 0, target: 0 },
        symbols: FxHashMap::default(),
        prototypes: FxHashMap::default(),
        files: FxHashMap::default(),
        dynamic_shared: false,
        sharers: FxHashSet::default(),
        counter: None,
        defined: FxHashSet::default(),
        imported: FxHashSet::default(),
        text: 0,
        private: FxHashMap::default(),
        kernels: Vec::new(),
    };
    if model == Model::Strict {
        unit.module.files.push("ptx".into());
    }
    texts.iter().flat_map(|text| &text.items).for_each(|(item, _)| unit.survey(item));
    let mut shared = FxHashMap::default();
    for (number, text) in texts.iter().enumerate() {
        let names: Vec<_> = text.items.iter().filter_map(|it| unit.shared_name(&it.0)).collect();
        unit.symbols = names.iter().filter_map(|&name| Some((name, *shared.get(name)?))).collect();
        (unit.text, unit.isa) = (number, text.isa);
        unit.read(text).map_err(|fault| (number, fault))?;
        shared.extend(names.into_iter().map(|name| (name, unit.symbols[name])));
    }
    unit.module.resolve_indirect_calls();
    if unit.dynamic_shared && model == Model::Flat {
        unit.release_from_shared();
    }
    let mut program = Program { module: unit.module, kernels: unit.kernels, isa: unit.isa };
    program.size_sub_groups();
    Ok(program)
}

impl Program {
    /// What the module calls a text's own entry or variable, if an earlier text has that name too.
    pub fn qualified(name: &str, text: usize) -> String {
        format!("{name}${text}")
    }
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
            Item::Variable(variable) if variable.is_dynamic_shared() => self.dynamic_shared = true,
            Item::Variable(Variable {
                name,
                visibility: Visibility::Extern | Visibility::Weak,
                ..
            }) => {
                self.imported.insert(name);
            }
            Item::Function(function) if function.body.is_some() => {
                self.defined.insert(function.name);
            }
            _ => {}
        }
    }

    /// A kernel with an argument in shared memory must be run block by block. One that only has it
    /// for the sake of another kernel takes a mere number instead.
    fn release_from_shared(&mut self) {
        for kernel in &self.kernels {
            let reached = self.module.reachable([RelocTarget::Function(kernel.id)]);
            let shares = |it| matches!(it, RelocTarget::Function(id) if self.sharers.contains(&id));
            let info = self.module.functions[kernel.id].kernel.as_mut();
            if let Some(hidden) = info.and_then(|info| info.args.last_mut())
                && !reached.into_iter().any(shares)
            {
                hidden.kind = ArgKind::Scalar;
            }
        }
    }

    fn read(&mut self, text: &'a Text<'a>) -> Result<(), Fault> {
        self.files.clear();
        for (item, _) in &text.items {
            if let (Item::File(number, path), Model::Flat) = (item, self.model) {
                self.files.insert(*number, self.module.files.len() as u16);
                self.module.files.push(path.clone());
            }
        }
        for (item, line) in &text.items {
            let here = |message| (*line, message);
            match item {
                Item::File(..) => {}
                Item::Variable(variable) => self.module_variable(variable).map_err(here)?,
                Item::Function(function) => {
                    let id = self.declare(function).map_err(here)?;
                    let is_wanted = !self.module.functions[id].is_defined();
                    if let Some(statements) = function.body.as_ref().filter(|_| is_wanted) {
                        body::define(self, id, function, statements, *line)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// clang makes a static variable `.visible` too, if the host uses it.
    pub fn is_shared(&self, variable: &Variable) -> bool {
        variable.visibility != Visibility::Internal && self.imported.contains(variable.name)
    }

    /// The name of an item that other texts may use.
    fn shared_name(&self, item: &Item<'a>) -> Option<&'a str> {
        match item {
            Item::Variable(variable) => self.is_shared(variable).then_some(variable.name),
            Item::Function(function) if function.visibility == Visibility::Internal => None,
            Item::Function(function) => (!function.is_entry).then_some(function.name),
            Item::File(..) => None,
        }
    }

    /// The module's name for something that a text keeps to itself.
    pub fn private_name(&mut self, name: &'a str) -> String {
        let is_first = *self.private.entry(name).or_insert(self.text) == self.text;
        if is_first { name.to_owned() } else { Program::qualified(name, self.text) }
    }

    fn declare(&mut self, function: &'a syntax::Function<'a>) -> Result<FuncId> {
        let (name, prototype) = (function.name, &function.prototype);
        let mut func = if function.is_entry {
            self.entry(function)?
        } else {
            Function::new(name, flatten(&prototype.params)?, flatten(&prototype.results)?)
        };
        if function.is_entry {
            func.name = self.private_name(name);
        } else {
            func.linkage = linkage(function.visibility);
        }
        if self.dynamic_shared && self.defined.contains(name) {
            func.params.push(Type::PTR);
        }
        let id = match self.symbols.get(name) {
            None => self.module.functions.push(func),
            Some(&Symbol::Function(id)) => {
                let held = &self.module.functions[id];
                let yields = held.is_defined() && func.linkage == Linkage::Weak;
                let replaces = function.body.is_some() && !yields;
                let is_open = !held.is_defined() || held.linkage == Linkage::Weak;
                ensure!(is_open || !replaces, "`{name}` is defined twice");
                let same = (&held.params, &held.results) == (&func.params, &func.results);
                let same = same && held.kernel.is_some() == function.is_entry;
                ensure!(same, "`{name}` was declared with other parameters");
                if replaces {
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
}
