//! Modules: functions, variables, and what the host needs to know about kernels.

use std::collections::BTreeMap;

use crate::{FuncId, Function, GlobalId, Space, Table};

/// A translation unit or a linked program.
///
/// Once a program is linked no pass renumbers its variables: their memory belongs to the program,
/// and every tier and variant finds it by [`GlobalId`].
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub functions: Table<FuncId, Function>,
    pub globals: Table<GlobalId, Global>,
    /// The file names that [`crate::Loc`] refers to.
    pub files: Vec<String>,
    /// By the index of a file, for the checker to quote. Only a module with marks has any.
    pub texts: BTreeMap<u16, Text>,
    pub language: Language,
}

/// The lines of a file, by their numbers.
pub type Text = BTreeMap<u32, String>;

/// What a module was read from, which decides what the checker may hold against it. A program of
/// several has the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    #[default]
    OpenClC,
    SpirV,
    Ptx,
}

impl Module {
    pub fn function_named(&self, name: &str) -> Option<FuncId> {
        self.functions.iter().find(|(_, func)| func.name == name).map(|(id, _)| id)
    }

    /// The host's kernels that have a body, in the order of the source.
    pub fn kernels(&self) -> impl Iterator<Item = (FuncId, &Function, &KernelInfo)> {
        let defined = self.functions.iter().filter(|(_, f)| f.is_defined() && !f.is_block());
        defined.filter_map(|(id, func)| Some((id, func, func.kernel.as_ref()?)))
    }

    /// Whether a variable with this [`Reloc`] names a block: see [`Function::is_block`].
    pub fn names_block(&self, reloc: &Reloc) -> bool {
        matches!(reloc.target, RelocTarget::Function(id) if self.functions[id].is_block())
    }
}

impl Function {
    /// Whether this is an internal kernel, which only other kernels can enqueue. They name it by
    /// the address of a constant variable whose one [`Reloc`] is to it.
    pub fn is_block(&self) -> bool {
        self.kernel.is_some() && self.linkage == Linkage::Internal
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    External,
    Internal,
    /// Gives way to an external definition, and to any other weak one: C's plain `inline`.
    Weak,
}

/// A variable outside private memory. One in the local space exists once for each work-group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Global {
    pub name: String,
    pub linkage: Linkage,
    pub space: Space,
    pub size: u64,
    pub align: u32,
    /// The first bytes; the rest are zero. `None` declares a variable of another unit.
    pub init: Option<Vec<u8>>,
    pub relocs: Vec<Reloc>,
}

/// An address within an initialiser: eight bytes at `offset` become `target + addend`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reloc {
    pub offset: u64,
    pub target: RelocTarget,
    pub addend: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocTarget {
    Global(GlobalId),
    Function(FuncId),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelInfo {
    pub args: Vec<ArgInfo>,
    pub required_size: Option<[u32; 3]>,
    /// The sub-group width that the kernel requires, or that its language gives it.
    pub sub_group_size: Option<u32>,
    /// How many sub-groups the kernel requires in a work-group.
    pub sub_group_count: Option<u32>,
    /// Whether a launch's local size need not divide its global size. The last work-groups are
    /// then smaller, even than the required size.
    pub non_uniform: bool,
    /// The text of `CL_KERNEL_ATTRIBUTES`.
    pub attributes: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArgInfo {
    pub name: String,
    /// As `CL_KERNEL_ARG_TYPE_NAME` spells it.
    pub type_name: String,
    pub kind: ArgKind,
    /// Qualifiers of what a pointer points to.
    pub is_const: bool,
    pub is_volatile: bool,
    pub is_restrict: bool,
}

/// How the host passes an argument, and what the kernel's one parameter for it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgKind {
    /// The value itself, of the parameter's type.
    Scalar,
    /// A vector, struct or union: the address of its bytes, which the kernel reads through the
    /// constant space and never writes.
    Bytes { size: u64, align: u32 },
    /// A pointer into the global, constant or local space.
    Pointer(Space),
    /// The address of the image's descriptor, in the constant space.
    Image(ImageKind, AccessQualifier),
    /// The sampler's `CLK_*` bits, as an `I32`.
    Sampler,
    /// The address of the pipe's storage, which only host calls follow.
    Pipe(AccessQualifier),
    /// An `I64` that names a queue on the device.
    Queue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageKind {
    D1,
    D1Buffer,
    D1Array,
    D2,
    D2Array,
    D2Depth,
    D2ArrayDepth,
    D3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessQualifier {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}
