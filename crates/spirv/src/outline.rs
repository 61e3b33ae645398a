//! What a module says about itself: names, decorations, entry points, and where its functions are.
//!
//! None of it depends on specialisation constants, so it is read when a program is created.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spirv::{
    AddressingModel, Decoration, ExecutionModel, FunctionParameterAttribute as Attribute,
    LinkageType, MemoryModel, Op, SourceLanguage,
};

use crate::words::{Inst, Stream, first, known, split, string};
use crate::{Error, Id, Result, limits};

/// The decorations that matter. The others are hints, or promises that Weft has no use for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mark {
    Alignment,
    AlignmentId,
    BuiltIn,
    ByValue,
    NoAlias,
    NoContraction,
    NoWrite,
    Packed,
    Returned,
    Rounding,
    Saturated,
    SpecId,
    Volatile,
}

/// Each with the decoration that gives it, and the operand that this must have.
const MARKS: [(Mark, Decoration, Option<Attribute>); 14] = [
    (Mark::Alignment, Decoration::Alignment, None),
    (Mark::AlignmentId, Decoration::AlignmentId, None),
    (Mark::BuiltIn, Decoration::BuiltIn, None),
    (Mark::ByValue, Decoration::FuncParamAttr, Some(Attribute::ByVal)),
    (Mark::NoAlias, Decoration::FuncParamAttr, Some(Attribute::NoAlias)),
    (Mark::NoAlias, Decoration::Restrict, None),
    (Mark::NoContraction, Decoration::NoContraction, None),
    (Mark::NoWrite, Decoration::FuncParamAttr, Some(Attribute::NoWrite)),
    (Mark::Packed, Decoration::CPacked, None),
    (Mark::Returned, Decoration::FuncParamAttr, Some(Attribute::Sret)),
    (Mark::Rounding, Decoration::FPRoundingMode, None),
    (Mark::Saturated, Decoration::SaturatedConversion, None),
    (Mark::SpecId, Decoration::SpecId, None),
    (Mark::Volatile, Decoration::Volatile, None),
];

/// The second is the same decoration in the extension's preview, which DPC++ writes.
const HOST_ACCESS: [u32; 2] = [Decoration::HostAccessINTEL as u32, 6147];

/// An extended instruction set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Set {
    OpenCl,
    /// `NonSemantic.Shader.DebugInfo`, which has source positions of its own.
    Lines,
    /// Other debug information, and whatever else has no meaning.
    Ignored,
    Unknown,
}

pub struct EntryPoint {
    /// The index of its instruction.
    pub inst: usize,
    pub function: Id,
    pub name: String,
}

pub struct Definition {
    /// The index of its `OpFunction`.
    pub inst: usize,
    pub ty: Id,
    pub params: Vec<Id>,
    /// The label and the instructions of each block, of which a declaration has none.
    pub blocks: Vec<(Id, Range<usize>)>,
}

#[derive(Default)]
pub struct Outline {
    pub names: FxHashMap<Id, String>,
    pub strings: FxHashMap<Id, String>,
    pub sets: FxHashMap<Id, Set>,
    pub linkage: FxHashMap<Id, (String, LinkageType)>,
    /// The names by which the host reaches variables.
    pub host_names: FxHashMap<Id, String>,
    pub entry_points: Vec<EntryPoint>,
    /// The instructions that give each entry point's function its execution modes.
    pub modes: FxHashMap<Id, Vec<usize>>,
    /// The other instructions outside functions: types, constants and variables.
    pub declarations: Vec<usize>,
    pub functions: FxHashMap<Id, Definition>,
    /// The bytes of the specialisation constants, by their `SpecId`.
    pub constant_sizes: FxHashMap<u32, usize>,
    /// Whether the source was SYCL, which DPC++ calls OpenCL C++.
    pub is_sycl: bool,
    marks: FxHashMap<(Id, Mark), u32>,
    /// The bytes of the scalar types.
    sizes: FxHashMap<Id, usize>,
    has_model: bool,
}

impl Outline {
    pub fn read(stream: &Stream) -> Result<Self, Error> {
        let mut outline = Self::default();
        let mut open = None;
        for index in 0..stream.count() {
            let inst = stream.get(index);
            let noted = match (inst.op, &mut open) {
                (Op::Function, None) => first(inst.operands).map(|[_, id, _, ty]| {
                    open =
                        Some((id, Definition { inst: index, ty, params: vec![], blocks: vec![] }))
                }),
                (Op::FunctionEnd, Some(_)) => outline.close(open.take()),
                (_, Some((_, definition))) => definition.note(inst, index),
                (_, None) => outline.note(inst, index),
            };
            noted.map_err(|why| inst.blame(why))?;
        }
        if let Some((_, definition)) = open {
            return Err(stream.get(definition.inst).blame("it has no OpFunctionEnd".into()));
        }
        if !outline.has_model {
            return Err(Error("the module has no OpMemoryModel".into()));
        }
        Ok(outline)
    }

    /// The operand of a decoration, or zero if it has none.
    pub fn mark(&self, id: Id, mark: Mark) -> Option<u32> {
        self.marks.get(&(id, mark)).copied()
    }

    pub fn has(&self, id: Id, mark: Mark) -> bool {
        self.mark(id, mark).is_some()
    }

    /// Empty if there is none.
    pub fn name(&self, id: Id) -> &str {
        self.names.get(&id).map_or("", String::as_str)
    }

    pub fn function(&self, id: Id) -> Result<&Definition> {
        self.functions.get(&id).ok_or_else(|| format!("%{id} is not a function"))
    }

    /// The set of an `OpExtInst`.
    pub fn set_of(&self, inst: Inst) -> Option<Set> {
        let extended = matches!(inst.op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR);
        self.sets.get(inst.operands.get(2).filter(|_| extended)?).copied()
    }

    /// Whether an instruction only describes the source.
    pub fn is_debug(&self, inst: Inst) -> bool {
        matches!(inst.op, Op::Nop | Op::Line | Op::NoLine)
            || matches!(self.set_of(inst), Some(Set::Lines | Set::Ignored))
    }

    fn close(&mut self, function: Option<(Id, Definition)>) -> Result<()> {
        let Some((id, definition)) = function else { return Ok(()) };
        ensure!(self.functions.insert(id, definition).is_none(), "%{id} is defined twice");
        Ok(())
    }

    fn note(&mut self, inst: Inst, index: usize) -> Result<()> {
        let operands = inst.operands;
        match inst.op {
            Op::MemoryModel => {
                let [addressing, memory] = first(operands)?;
                let wide = addressing == AddressingModel::Physical64 as u32;
                ensure!(wide, "the addressing model must be Physical64, as for the target spirv64");
                ensure!(memory == MemoryModel::OpenCL as u32, "the memory model must be OpenCL");
                self.has_model = true;
            }
            Op::EntryPoint => {
                let ([model, function], rest) = split(operands)?;
                let is_kernel = model == ExecutionModel::Kernel as u32;
                ensure!(is_kernel, "the execution model must be Kernel");
                self.entry_points.push(EntryPoint { inst: index, function, name: string(rest)?.0 });
            }
            Op::ExecutionMode | Op::ExecutionModeId => {
                let [function, _] = first(operands)?;
                self.modes.entry(function).or_default().push(index);
            }
            Op::ExtInstImport => {
                let ([id], rest) = split(operands)?;
                self.sets.insert(id, Set::named(&string(rest)?.0));
            }
            Op::Source => {
                let language = operands.first().and_then(|&word| SourceLanguage::from_u32(word));
                self.is_sycl |=
                    matches!(language, Some(SourceLanguage::OpenCL_CPP | SourceLanguage::SYCL));
            }
            Op::Name => {
                let ([id], rest) = split(operands)?;
                let mut name = string(rest)?.0;
                name.truncate(name.floor_char_boundary(limits::NAME_BYTES));
                self.names.insert(id, name);
            }
            Op::String => {
                let ([id], rest) = split(operands)?;
                self.strings.insert(id, string(rest)?.0);
            }
            Op::Decorate | Op::DecorateId => self.decorate(operands)?,
            Op::GroupDecorate => {
                let ([group], targets) = split(operands)?;
                for (mark, ..) in MARKS {
                    let Some(operand) = self.mark(group, mark) else { continue };
                    self.marks.extend(targets.iter().map(|&target| ((target, mark), operand)));
                }
            }
            Op::Capability | Op::Extension | Op::Nop => {}
            op if op.is_annotation() || op.is_debug() => {}
            _ => {
                self.note_size(inst)?;
                self.declarations.push(index);
            }
        }
        Ok(())
    }

    fn decorate(&mut self, operands: &[u32]) -> Result<()> {
        let ([id, decoration], rest) = split(operands)?;
        if decoration == Decoration::LinkageAttributes as u32 {
            let (name, rest) = string(rest)?;
            let [kind] = first(rest)?;
            self.linkage.insert(id, (name, known(LinkageType::from_u32, kind, "linkage type")?));
        }
        if HOST_ACCESS.contains(&decoration) {
            let ([_], name) = split(rest)?;
            self.host_names.insert(id, string(name)?.0);
        }
        let operand = rest.first().copied().unwrap_or(0);
        for (mark, given_by, attribute) in MARKS {
            if given_by as u32 == decoration && attribute.is_none_or(|it| it as u32 == operand) {
                self.marks.insert((id, mark), operand);
            }
        }
        Ok(())
    }

    fn note_size(&mut self, inst: Inst) -> Result<()> {
        match inst.op {
            Op::TypeInt | Op::TypeFloat => {
                let [id, bits] = first(inst.operands)?;
                self.sizes.insert(id, bits.div_ceil(8).clamp(1, 8).next_power_of_two() as usize);
            }
            Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse => {
                let [ty, id] = first(inst.operands)?;
                let size = self.sizes.get(&ty).copied().unwrap_or(1);
                self.constant_sizes.extend(self.mark(id, Mark::SpecId).map(|spec| (spec, size)));
            }
            _ => {}
        }
        Ok(())
    }
}

impl Definition {
    fn note(&mut self, inst: Inst, index: usize) -> Result<()> {
        match (inst.op, self.blocks.last_mut()) {
            (Op::Function, _) => bail!("the function before it has no OpFunctionEnd"),
            (Op::Label, _) => {
                let [label] = first(inst.operands)?;
                self.blocks.push((label, index + 1..index + 1));
            }
            (_, Some((_, insts))) => insts.end = index + 1,
            (Op::FunctionParameter, None) => self.params.push(first::<2>(inst.operands)?[1]),
            (Op::Nop | Op::Line | Op::NoLine | Op::ExtInst, None) => {}
            (_, None) => bail!("it is in a function, but in no block"),
        }
        Ok(())
    }
}

impl Set {
    fn named(name: &str) -> Self {
        match name {
            "OpenCL.std" => Self::OpenCl,
            "OpenCL.DebugInfo.100" | "DebugInfo" | "SPIRV.debug" => Self::Ignored,
            _ if name.starts_with("NonSemantic.Shader.DebugInfo.") => Self::Lines,
            _ if name.starts_with("NonSemantic.") => Self::Ignored,
            _ => Self::Unknown,
        }
    }
}
