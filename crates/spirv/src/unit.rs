//! The translation of one module: its declarations in order, and then each function that is needed.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{LinkageType, Op};
use weftcl_ir::{self as ir, FuncId, Function, Linkage, Module};

use crate::body::Bridge;
use crate::constants::Constant;
use crate::limits::Allowance;
use crate::outline::{Outline, Set};
use crate::types::{Kind, Ty, Types};
use crate::words::{Inst, Stream, first};
use crate::{Error, Id, Il, Request, Result, body};

/// A function whose body is yet to be translated.
pub struct Waiting {
    pub source: Id,
    pub target: FuncId,
    /// Whether a product and a sum may become one operation.
    pub contract: bool,
}

pub struct Unit<'a> {
    pub stream: &'a Stream,
    pub outline: &'a Outline,
    pub request: Request<'a>,
    /// Whether it will be linked with other units.
    is_object: bool,
    pub allowance: Allowance,
    pub types: Types,
    pub constants: FxHashMap<Id, (Ty, Constant<'a>)>,
    pub initialized_bytes: u64,
    pub module: Module,
    pub waiting: Vec<Waiting>,
    /// Whether every kernel allows contraction, and so the functions that they call may have it.
    pub contract: bool,
    pub kernel_names: FxHashSet<&'a str>,
    /// The variable that names each enqueued function, with the size of what it captures.
    pub blocks: FxHashMap<(Id, u64), ir::GlobalId>,
    functions: FxHashMap<Id, FuncId>,
    routines: FxHashMap<String, FuncId>,
    /// The `OpString` of each `DebugSource`.
    sources: FxHashMap<Id, Id>,
    files: FxHashMap<Id, u16>,
}

impl<'a> Unit<'a> {
    pub fn new(il: &'a Il, request: Request<'a>, is_object: bool) -> Self {
        Self {
            stream: &il.stream,
            outline: &il.outline,
            request,
            is_object,
            allowance: Allowance::for_words(il.stream.words.len()),
            types: Types::default(),
            constants: FxHashMap::default(),
            initialized_bytes: 0,
            module: Module { language: weftcl_ir::Language::SpirV, ..Module::default() },
            waiting: Vec::new(),
            contract: false,
            kernel_names: il.outline.entry_points.iter().map(|entry| &*entry.name).collect(),
            blocks: FxHashMap::default(),
            functions: FxHashMap::default(),
            routines: FxHashMap::default(),
            sources: FxHashMap::default(),
            files: FxHashMap::default(),
        }
    }

    pub fn translate(mut self) -> Result<Module, Error> {
        let (stream, outline) = (self.stream, self.outline);
        for inst in outline.declarations.iter().map(|&index| stream.get(index)) {
            self.declare(inst).map_err(|why| inst.blame(why))?;
        }
        self.declare_kernels()?;
        if self.is_object {
            let linked =
                outline.functions.iter().filter(|(id, _)| outline.linkage.contains_key(id));
            let mut linked: Vec<_> = linked.map(|(&id, function)| (function.inst, id)).collect();
            linked.sort_unstable();
            for (index, id) in linked {
                self.function(id).map_err(|why| stream.get(index).blame(why))?;
            }
        }
        while let Some(waiting) = self.waiting.pop() {
            let mut func = self.module.functions[waiting.target].clone();
            body::translate(&mut self, &waiting, &mut func)?;
            self.module.functions[waiting.target] = func;
        }
        self.suit_gpu_habits();
        // Every instruction has been checked, so this would be a fault of Weft's.
        ir::verify(&self.module).map_err(|error| Error(error.to_string()))?;
        Ok(self.module)
    }

    /// SYCL programs are often ported from CUDA, and take a width of 32 for granted. Unless the
    /// checker should see their races, their broadcasts are protected, and any kernel with a fixed
    /// width is kept in step.
    fn suit_gpu_habits(&mut self) {
        for id in self.module.kernels().map(|kernel| kernel.0).collect::<Vec<_>>() {
            let wants_warps = self.outline.is_sycl && self.module.sees_sub_groups(id);
            let Some(info) = &mut self.module.functions[id].kernel else { continue };
            info.sub_group_size = info.sub_group_size.or(wants_warps.then_some(32));
            if info.sub_group_size.is_some() && !self.request.features.marks {
                self.module.keep_in_step(id);
            }
            if self.outline.is_sycl && !self.request.features.marks {
                self.module.protect_broadcasts(id);
            }
        }
    }

    fn declare(&mut self, inst: Inst<'a>) -> Result<()> {
        const DEBUG_SOURCE: u32 = spirv::NonsemanticShaderDebuginfo100Op::DebugSource as u32;
        match inst.op {
            Op::Variable | Op::UntypedVariableKHR => self.declare_variable(inst),
            Op::Undef | Op::ConstantFunctionPointerINTEL => self.declare_constant(inst),
            op if op.is_constant() => self.declare_constant(inst),
            op if op.is_type() => self.declare_type(inst),
            // These only serve promises about aliasing.
            Op::AliasDomainDeclINTEL | Op::AliasScopeDeclINTEL | Op::AliasScopeListDeclINTEL => {
                Ok(())
            }
            _ if self.outline.is_debug(inst) => {
                if let (Some(Set::Lines), Ok([_, id, _, DEBUG_SOURCE, file])) =
                    (self.outline.set_of(inst), first(inst.operands))
                {
                    self.sources.insert(id, file);
                }
                Ok(())
            }
            _ => bail!("Weft does not support this instruction outside a function"),
        }
    }

    /// The name and the linkage of a function or a variable. An internal name is unique and plain.
    pub fn symbol(&self, id: Id) -> (String, Linkage) {
        let Some((name, kind)) = self.outline.linkage.get(&id) else {
            let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
            let name: String = self.outline.name(id).chars().map(plain).collect();
            let taken = name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit());
            return (format!("{}{name}.{id}", if taken { "_" } else { "" }), Linkage::Internal);
        };
        // As in OpenCL C, the name of a kernel means the form that the host launches.
        let suffix = if self.kernel_names.contains(&**name) { ".called" } else { "" };
        let weak = *kind == LinkageType::LinkOnceODR;
        (format!("{name}{suffix}"), if weak { Linkage::Weak } else { Linkage::External })
    }

    /// The types of a function's result and of its parameters.
    pub fn signature(&self, id: Id) -> Result<(Ty, Vec<Ty>)> {
        let definition = self.outline.function(id)?;
        let Kind::Function(result, params) = &self.types[self.types.get(definition.ty)?].kind
        else {
            bail!("the function %{id} does not have the type of a function");
        };
        let fits = params.len() == definition.params.len();
        ensure!(fits, "the function %{id} does not have the parameters that its type has");
        self.allowance.spend(params.len() as u64)?;
        Ok((*result, params.clone()))
    }

    /// The IR's types for values that pass between functions: all their scalars.
    pub fn passed(&self, types: &[Ty]) -> Result<Vec<ir::Type>> {
        let mut scalars = Vec::new();
        for &ty in types {
            scalars.extend(self.leaves(ty)?.iter().map(|(_, lane)| lane.stored()));
        }
        Ok(scalars)
    }

    /// Declares a function in the form that others call, and has it translated if it has a body.
    pub fn function(&mut self, id: Id) -> Result<FuncId> {
        if let Some(&known) = self.functions.get(&id) {
            return Ok(known);
        }
        let ((result, params), (name, linkage)) = (self.signature(id)?, self.symbol(id));
        let mut func = Function::new(name, self.passed(&params)?, self.passed(&[result])?);
        func.linkage = linkage;
        let (defined, linked) =
            (!self.outline.function(id)?.blocks.is_empty(), linkage != Linkage::Internal);
        ensure!(defined || linked, "the function %{id} has no body, and is not imported");
        let bridge = if linked && self.is_object { Bridge::plan(self, id, &func)? } else { None };
        if let Some(bridge) = &bridge {
            (func.name, func.linkage) = (format!("{}.own", func.name), Linkage::Internal);
            if !defined {
                let linked = self.module.functions.push(bridge.declaration.clone());
                bridge.import(self, &mut func, linked)?;
            }
        }
        let target = self.module.functions.push(func);
        if defined {
            self.waiting.push(Waiting { source: id, target, contract: self.contract });
            if let Some(bridge) = bridge {
                let linked = bridge.export(self, target)?;
                self.module.functions.push(linked);
            }
        }
        self.functions.insert(id, target);
        Ok(target)
    }

    /// Declares a routine of the built-in library.
    pub fn routine(&mut self, name: &str, params: &[ir::Type], results: &[ir::Type]) -> FuncId {
        let declare =
            || self.module.functions.push(Function::new(name, params.into(), results.into()));
        *self.routines.entry(name.to_owned()).or_insert_with(declare)
    }

    /// The index of the file that an `OpString` or a `DebugSource` names.
    pub fn file(&mut self, id: Id) -> Option<u16> {
        let id = self.sources.get(&id).copied().unwrap_or(id);
        if let Some(&known) = self.files.get(&id) {
            return Some(known);
        }
        let index = u16::try_from(self.module.files.len()).ok()?;
        self.module.files.push(self.outline.strings.get(&id)?.clone());
        self.files.insert(id, index);
        Some(index)
    }
}
