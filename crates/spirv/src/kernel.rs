//! Entry points: their execution modes, and what the host is told about their arguments.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{ExecutionMode, Op};
use weftcl_builtins::{self as builtins, Scalar};
use weftcl_ir::{self as ir, ArgInfo, ArgKind, FuncId, Function, Global, GlobalId, KernelInfo};
use weftcl_ir::{Linkage, Reloc, RelocTarget, Space};

use crate::outline::{EntryPoint, Mark};
use crate::types::{Kind, Ty};
use crate::unit::{Unit, Waiting};
use crate::words::{Inst, first, known, split};
use crate::{Error, Id, Request, Result, limits};

/// What a kernel's execution modes have said so far.
struct Modes {
    info: KernelInfo,
    attributes: Vec<String>,
    contract: bool,
}

impl Unit<'_> {
    pub fn declare_kernels(&mut self) -> Result<(), Error> {
        let (stream, outline) = (self.stream, self.outline);
        // LLVM's translator can keep the types as written, in strings such as `k.int*,uint,`.
        let notes = outline.strings.values().filter_map(|it| it.strip_prefix("kernel_arg_type."));
        let written: FxHashMap<&str, &str> = notes.filter_map(|it| it.split_once('.')).collect();
        let mut names = FxHashSet::default();
        self.contract = !outline.entry_points.is_empty();
        for entry in &outline.entry_points {
            let blame = |why| stream.get(entry.inst).blame(why);
            if !names.insert(&entry.name) {
                return Err(blame(format!("two kernels have the name '{}'", entry.name)));
            }
            let mut modes =
                Modes { info: KernelInfo::default(), attributes: vec![], contract: true };
            for &index in outline.modes.get(&entry.function).into_iter().flatten() {
                let inst = stream.get(index);
                self.note_mode(inst, &mut modes).map_err(|why| inst.blame(why))?;
            }
            self.contract &= modes.contract;
            self.declare_kernel(entry, modes, written.get(&*entry.name).copied()).map_err(blame)?;
        }
        self.waiting.iter_mut().for_each(|waiting| waiting.contract |= self.contract);
        Ok(())
    }

    fn note_mode(&self, inst: Inst, modes: &mut Modes) -> Result<()> {
        use ExecutionMode::*;
        self.allowance.spend(1)?;
        let ([_, mode], operands) = split(inst.operands)?;
        let value = |word: u32| match inst.op {
            Op::ExecutionModeId => self.integer(word).map(|it| it.try_into().unwrap_or(u32::MAX)),
            _ => Ok(word),
        };
        let mut sizes = |attribute: &str| -> Result<[u32; 3]> {
            let [x, y, z] = first(operands)?;
            let [x, y, z] = [value(x)?, value(y)?, value(z)?];
            modes.attributes.push(format!("{attribute}({x},{y},{z})"));
            Ok([x, y, z])
        };
        match known(ExecutionMode::from_u32, mode, "execution mode")? {
            LocalSize | LocalSizeId => {
                let size = sizes("reqd_work_group_size")?;
                ensure!(!size.contains(&0), "a work-group cannot have a size of zero");
                modes.info.required_size = Some(size);
            }
            LocalSizeHint | LocalSizeHintId => drop(sizes("work_group_size_hint")?),
            VecTypeHint => {
                use Scalar::*;
                let [word] = first(operands)?;
                let scalar =
                    [Char, Short, Int, Long, Half, Float, Double].get(word as u16 as usize);
                let lanes = (word >> 16).clamp(1, 16) as u8;
                let hint = scalar.map(|&scalar| builtins::Type::Number(scalar, lanes));
                modes.attributes.extend(hint.map(|hint| format!("vec_type_hint({hint})")));
            }
            SubgroupSize => {
                let [size] = first(operands)?;
                ensure!([8, 16, 32].contains(&size), "sub-groups of {size} are not supported");
                modes.attributes.push(format!("intel_reqd_sub_group_size({size})"));
                modes.info.sub_group_size = Some(size);
            }
            SubgroupsPerWorkgroup | SubgroupsPerWorkgroupId => {
                let [word] = first(operands)?;
                let count = value(word)?;
                ensure!(count > 0, "a work-group cannot have zero sub-groups");
                modes.info.sub_group_count = Some(count);
            }
            ContractionOff => modes.contract = false,
            mode @ (Initializer
            | Finalizer
            | DenormFlushToZero
            | RoundingModeRTZ
            | RoundingModeRTPINTEL
            | RoundingModeRTNINTEL
            | FloatingPointModeALTINTEL) => {
                bail!("Weft does not support the execution mode {mode:?}")
            }
            _ => {}
        }
        Ok(())
    }

    fn declare_kernel(
        &mut self,
        entry: &EntryPoint,
        modes: Modes,
        written: Option<&str>,
    ) -> Result<()> {
        let Modes { mut info, attributes, contract } = modes;
        let (result, types) = self.signature(entry.function)?;
        let returns = !matches!(self.types[result].kind, Kind::Void);
        ensure!(!returns, "the kernel '{}' must return nothing", entry.name);
        // LLVM makes an entry point of each enqueued block too, but the host cannot launch one.
        let is_generic = |&ty: &Ty| matches!(self.types[ty].kind, Kind::Pointer(Space::Generic, _));
        if types.first().is_some_and(is_generic) {
            return Ok(());
        }
        let source = self.forwarded(entry.function).unwrap_or(entry.function);
        let [own, inner] = [entry.function, source].map(|id| self.outline.function(id));
        let mut written = written.unwrap_or_default().split(',');
        for ((&own, &inner), ty) in own?.params.iter().zip(&inner?.params).zip(types) {
            self.allowance.spend(16)?;
            let mut arg =
                self.argument(if self.outline.name(own).is_empty() { inner } else { own }, ty)?;
            if let Some(name) = written.next().filter(|name| !name.is_empty()) {
                arg.type_name = name.to_owned();
            }
            info.args.push(arg);
        }
        info.attributes = attributes.join(" ");
        self.push_kernel(entry.name.clone(), info, source, contract).map(drop)
    }

    fn push_kernel(
        &mut self,
        name: String,
        mut info: KernelInfo,
        source: Id,
        contract: bool,
    ) -> Result<FuncId> {
        ensure!(
            !self.outline.function(source)?.blocks.is_empty(),
            "the kernel '{name}' has no body"
        );
        let mut params = Vec::new();
        for (arg, ty) in info.args.iter().zip(self.signature(source)?.1) {
            match arg.kind {
                ArgKind::Bytes { .. } => params.push(ir::Type::PTR),
                _ => params.extend(self.passed(&[ty])?),
            }
        }
        let mut func = Function::new(name, params, Vec::new());
        let Request { options, features, .. } = self.request;
        info.non_uniform = features.non_uniform_work_groups && !options.uniform_work_group_size;
        func.kernel = Some(info);
        let target = self.module.functions.push(func);
        self.waiting.push(Waiting { source, target, contract });
        Ok(target)
    }

    /// The function that another only hands its arguments on to, as LLVM's entry points do.
    /// Translating that one as the kernel lets it read a struct argument where the host put it.
    fn forwarded(&self, id: Id) -> Option<Id> {
        let own = self.outline.functions.get(&id)?;
        let [(_, block)] = &own.blocks[..] else { return None };
        self.allowance.spend(block.len() as u64).ok()?;
        let mut insts = self.stream.range(block.clone()).filter(|&it| !self.outline.is_debug(it));
        let (call, end) = (insts.next()?, insts.next()?);
        let ([_, _, callee], args) = split(call.operands).ok()?;
        let other = self.outline.functions.get(&callee)?;
        let by_value = |params: &[Id]| -> Vec<_> {
            params.iter().map(|&param| self.outline.has(param, Mark::ByValue)).collect()
        };
        let plain = (call.op, end.op) == (Op::FunctionCall, Op::Return) && args == own.params;
        let same = other.ty == own.ty && by_value(&other.params) == by_value(&own.params);
        (plain && same && !other.blocks.is_empty()).then_some(callee)
    }

    fn argument(&self, id: Id, ty: Ty) -> Result<ArgInfo> {
        let has = |mark| self.outline.has(id, mark);
        let bytes = |ty: Ty| -> Result<ArgKind> {
            Ok(ArgKind::Bytes {
                size: self.object_size(ty)?.max(1),
                align: self.alignment(id, ty)?,
            })
        };
        let (kind, shown) = match self.types[ty].kind {
            Kind::Pointer(_, Some(pointee)) if has(Mark::ByValue) => (bytes(pointee)?, pointee),
            Kind::Vector(..) | Kind::Struct(_) | Kind::Array(..) => (bytes(ty)?, ty),
            Kind::Number(_) => (ArgKind::Scalar, ty),
            Kind::Pointer(space @ (Space::Global | Space::Constant | Space::Local), _) => {
                (ArgKind::Pointer(space), ty)
            }
            Kind::Image(kind, access) => (ArgKind::Image(kind, access), ty),
            Kind::Sampler => (ArgKind::Sampler, ty),
            Kind::Pipe(access) => (ArgKind::Pipe(access), ty),
            Kind::Queue => (ArgKind::Queue, ty),
            _ => bail!("a kernel cannot take %{id}, whose type the host has no way to pass"),
        };
        let points = matches!(kind, ArgKind::Pointer(_));
        Ok(ArgInfo {
            name: self.outline.name(id).to_owned(),
            type_name: self.type_name(shown),
            kind,
            is_const: points && has(Mark::NoWrite) || kind == ArgKind::Pointer(Space::Constant),
            is_volatile: points && has(Mark::Volatile),
            is_restrict: points && has(Mark::NoAlias),
        })
    }

    /// As OpenCL C would spell it. Integers have lost their sign, and are shown as signed.
    fn type_name(&self, mut ty: Ty) -> String {
        let mut stars = String::new();
        for _ in 0..limits::NESTING {
            match self.types[ty].kind {
                Kind::Pointer(_, None) => return format!("void*{stars}"),
                Kind::Pointer(_, Some(inner)) => (ty, stars) = (inner, stars + "*"),
                Kind::Array(inner, _) => ty = inner,
                _ => break,
            }
        }
        let name = match (&self.types[ty].kind, self.types.number(ty)) {
            (_, Some((lane, 1))) => lane.scalar(true).name().to_owned(),
            (_, Some((lane, lanes))) => format!("{}{lanes}", lane.scalar(true).name()),
            (&Kind::Image(kind, access), _) => {
                let qualified = builtins::Type::Image(kind, access).to_string();
                qualified.rsplit(' ').next().unwrap_or_default().to_owned()
            }
            (Kind::Struct(_), _) => self.outline.name(self.types[ty].id).replacen('.', " ", 1),
            (Kind::Opaque(name), _) => name.chars().take(limits::NAME_BYTES).collect(),
            (Kind::Sampler, _) => "sampler_t".to_owned(),
            (Kind::Queue, _) => "queue_t".to_owned(),
            (Kind::Pipe(_), _) => "pipe".to_owned(),
            _ => "void".to_owned(),
        };
        name + &stars
    }

    /// The variable that names a function as a kernel for `OpEnqueueKernel`. Its first parameter
    /// points to what it captures, and the others to local memory.
    pub fn block(&mut self, source: Id, size: u64, align: u32) -> Result<GlobalId> {
        if let Some(&known) = self.blocks.get(&(source, size)) {
            return Ok(known);
        }
        let (result, types) = self.signature(source)?;
        let is_pointer = |&ty: &Ty| matches!(self.types[ty].kind, Kind::Pointer(..));
        let right = matches!(self.types[result].kind, Kind::Void) && types.iter().all(is_pointer);
        ensure!(right && !types.is_empty(), "%{source} must take pointers, and return nothing");
        let args = (0..types.len()).map(|index| ArgInfo {
            name: String::new(),
            type_name: String::new(),
            kind: match index {
                0 => ArgKind::Bytes { size: size.max(1), align },
                _ => ArgKind::Pointer(Space::Local),
            },
            is_const: false,
            is_volatile: false,
            is_restrict: false,
        });
        let info = KernelInfo { args: args.collect(), ..KernelInfo::default() };
        let name = format!("block.{source}.{size}");
        let block = self.push_kernel(name.clone(), info, source, self.contract)?;
        self.module.functions[block].linkage = Linkage::Internal;
        let global = self.module.globals.push(Global {
            name: name + ".name",
            linkage: Linkage::Internal,
            space: Space::Constant,
            size: 8,
            align: 8,
            init: Some(Vec::new()),
            relocs: vec![Reloc { offset: 0, target: RelocTarget::Function(block), addend: 0 }],
        });
        self.blocks.insert((source, size), global);
        Ok(global)
    }
}
