//! What names mean. Predefined names, such as `float4`, are made when they are first looked up.

use weftcl_builtins::{ENUM_TYPES, ENUMERATORS, Opaque, Scalar};
use weftcl_ir::{AccessQualifier, GlobalId, ImageKind};

use super::Parser;
use crate::ast::{FunctionId, LocalId};
use crate::diagnostics::Result;
use crate::lexer::Token;
use crate::source::Pos;
use crate::symbol::Symbol;
use crate::types::{Kind, Ty, number_named};

#[derive(Clone, Copy)]
pub enum Binding {
    Local(LocalId),
    Global(GlobalId, Ty),
    /// The functions are in [`Parser::functions`].
    Function,
    /// A block variable. Consecutive variables hold what its literal captured.
    Block {
        function: FunctionId,
        ty: Ty,
        first_copy: LocalId,
        copies: u32,
    },
    Typedef(Ty),
    Enumerator(u64, Scalar),
    /// An error about it is in the log.
    Faulty,
}

/// A struct, a union or an enumeration, after its keyword.
pub type Tag = (Symbol, Ty);

#[derive(Clone, Copy)]
pub struct Declared<T> {
    pub meaning: T,
    /// Of its scope: zero if it is predefined, and one for the file.
    depth: u32,
    pos: Pos,
}

/// The innermost meaning of each symbol, and a log of those that are hidden.
pub struct Namespace<T> {
    visible: Vec<Option<Declared<T>>>,
    hidden: Vec<(u32, Symbol, Option<Declared<T>>)>,
}

impl<T: Copy> Namespace<T> {
    pub fn get(&self, name: Symbol) -> Option<Declared<T>> {
        self.visible.get(name.index()).copied().flatten()
    }

    fn set(&mut self, name: Symbol, declared: Declared<T>) {
        if name.index() >= self.visible.len() {
            self.visible.resize(name.index() + 1, None);
        }
        let old = self.visible[name.index()].replace(declared);
        if declared.depth > 1 {
            self.hidden.push((declared.depth, name, old));
        }
    }

    fn leave(&mut self, depth: u32) {
        while let Some((_, name, old)) = self.hidden.pop_if(|entry| entry.0 == depth) {
            self.visible[name.index()] = old;
        }
    }
}

pub struct Scopes {
    names: Namespace<Binding>,
    pub tags: Namespace<Tag>,
    depth: u32,
}

impl Scopes {
    pub fn new(symbols: usize) -> Self {
        let names = Namespace { visible: vec![None; symbols], hidden: Vec::new() };
        Self { names, tags: Namespace { visible: Vec::new(), hidden: Vec::new() }, depth: 1 }
    }

    /// How many scopes are open within the file's.
    pub fn nesting(&self) -> u32 {
        self.depth - 1
    }

    pub fn is_innermost<T>(&self, declared: &Declared<T>) -> bool {
        declared.depth == self.depth
    }

    pub fn bind(&mut self, name: Token, meaning: Binding) {
        self.names.set(name.symbol, Declared { meaning, depth: self.depth, pos: name.pos });
    }

    pub fn bind_tag(&mut self, name: Token, meaning: Tag) {
        self.tags.set(name.symbol, Declared { meaning, depth: self.depth, pos: name.pos });
    }
}

const IMAGES: [(&str, ImageKind); 8] = [
    ("image1d_t", ImageKind::D1),
    ("image1d_buffer_t", ImageKind::D1Buffer),
    ("image1d_array_t", ImageKind::D1Array),
    ("image2d_t", ImageKind::D2),
    ("image2d_array_t", ImageKind::D2Array),
    ("image2d_depth_t", ImageKind::D2Depth),
    ("image2d_array_depth_t", ImageKind::D2ArrayDepth),
    ("image3d_t", ImageKind::D3),
];

/// The integer types whose size is the device's business.
pub fn pointer_sized(name: &str) -> Option<Ty> {
    match name {
        "size_t" | "uintptr_t" => Some(Ty::SIZE),
        "ptrdiff_t" | "intptr_t" => Some(Ty::LONG),
        _ => None,
    }
}

impl Parser<'_> {
    pub(super) fn scoped<T>(&mut self, job: impl FnOnce(&mut Self) -> T) -> T {
        self.scopes.depth += 1;
        let result = job(self);
        self.scopes.names.leave(self.scopes.depth);
        self.scopes.tags.leave(self.scopes.depth);
        self.scopes.depth -= 1;
        result
    }

    pub(super) fn lookup(&mut self, name: Symbol) -> Option<Binding> {
        if let Some(declared) = self.scopes.names.get(name) {
            return Some(declared.meaning);
        }
        let meaning =
            self.predefined(std::str::from_utf8(self.source.symbols.bytes(name)).ok()?)?;
        self.scopes.names.set(name, Declared { meaning, depth: 0, pos: Pos(0) });
        Some(meaning)
    }

    /// Binds a name, unless this scope has given it a meaning that `agrees` rejects.
    pub(super) fn declare(
        &mut self,
        name: Token,
        meaning: Binding,
        agrees: impl FnOnce(&Self, Binding) -> bool,
    ) -> Result<()> {
        if let Some(old) = self.scopes.names.get(name.symbol)
            && self.scopes.is_innermost(&old)
            && !matches!(old.meaning, Binding::Faulty)
            && !matches!(meaning, Binding::Faulty)
            && !agrees(self, old.meaning)
        {
            let reported =
                self.report(name.pos, format!("redefinition of '{}'", self.text(name.symbol)));
            self.note(old.pos, "it was first declared here");
            return Err(reported);
        }
        self.scopes.bind(name, meaning);
        Ok(())
    }

    /// Whether the device has scalars of this type.
    pub(super) fn offers(&self, scalar: Scalar) -> bool {
        match scalar {
            Scalar::Double => self.features.fp64,
            Scalar::Half => self.features.fp16,
            _ => true,
        }
    }

    pub(super) fn number_named(&self, name: &str) -> Option<Ty> {
        let ty = number_named(name).or_else(|| pointer_sized(name))?;
        self.offers(ty.number()?.0).then_some(ty)
    }

    fn predefined(&mut self, name: &str) -> Option<Binding> {
        if let Some(ty) = self.number_named(name) {
            return Some(Binding::Typedef(ty));
        }
        let kind = match name {
            _ if ENUM_TYPES.contains(&name) => {
                return Some(Binding::Typedef(Ty::scalar(Scalar::UInt)));
            }
            _ if name.starts_with("memory_") => {
                let (_, value) = ENUMERATORS.iter().find(|each| each.0 == name)?;
                return Some(Binding::Enumerator(*value as u64, Scalar::Int));
            }
            "kernel_enqueue_flags_t" | "clk_profiling_info" if self.features.device_enqueue => {
                return Some(Binding::Typedef(Ty::INT));
            }
            "reserve_id_t" if self.features.pipes => Kind::Opaque(Opaque::ReserveId),
            "queue_t" | "clk_event_t" | "ndrange_t" if self.features.device_enqueue => {
                Kind::Opaque(Opaque::ALL.into_iter().find(|each| each.name() == name)?)
            }
            "event_t" => Kind::Event,
            "sampler_t" => Kind::Sampler,
            "atomic_flag" => Kind::Atomic(Scalar::Int),
            _ if name.starts_with("atomic_") => {
                let scalar = self.number_named(name.strip_prefix("atomic_")?)?.as_scalar()?;
                let offered = match scalar.bits() {
                    64 => self.features.int64_atomics,
                    bits => bits == 32 || scalar == Scalar::Half && self.features.float_atomics,
                };
                offered.then_some(Kind::Atomic(scalar))?
            }
            _ => {
                let (_, kind) =
                    IMAGES.iter().find(|each| self.features.images && each.0 == name)?;
                Kind::Image(*kind, AccessQualifier::ReadOnly)
            }
        };
        Some(Binding::Typedef(self.unit.types.intern(kind)))
    }
}
