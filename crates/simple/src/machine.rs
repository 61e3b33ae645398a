//! Drives Cranelift, and links the functions that it makes into executable memory.

use std::sync::OnceLock;

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{self as clif, ExternalName, LibCall, UserExternalName};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, FinalizedRelocTarget};
use rustc_hash::FxHashMap;
use weftcl_ir::FuncId;
use weftcl_loader::relocate::Field;
use weftcl_loader::{Code, Draft, libcalls};

use crate::Error;

/// The C convention on Linux, for AArch64 too.
pub const CALL_CONV: CallConv = CallConv::SystemV;

const FUNCTION_ALIGN: usize = 32;

const SETTINGS: &[(&str, &str)] = &[
    // After the IR's own passes, `speed` takes a third longer and gains a hundredth. The
    // single-pass register allocator would save a third, but its code takes twice as long.
    ("opt_level", "none"),
    ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
    ("enable_multi_ret_implicit_sret", "true"),
    ("enable_probestack", "true"),
    ("probestack_strategy", "inline"),
    ("unwind_info", "false"),
];

/// A generated function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbol {
    Function(FuncId),
    Row,
    Entry,
}

impl Symbol {
    pub fn name(self) -> UserExternalName {
        match self {
            Self::Function(id) => UserExternalName::new(0, id.0),
            Self::Row => UserExternalName::new(1, 0),
            Self::Entry => UserExternalName::new(2, 0),
        }
    }
}

enum Target {
    Symbol(UserExternalName),
    Offset(usize),
    Address(u64),
}

pub struct Assembler {
    isa: &'static OwnedTargetIsa,
    context: Context,
    text: Vec<u8>,
    offsets: FxHashMap<UserExternalName, usize>,
    fixups: Vec<(usize, Field, Target, i64)>,
}

impl Assembler {
    pub fn new() -> Result<Self, Error> {
        static ISA: OnceLock<Result<OwnedTargetIsa, Error>> = OnceLock::new();
        Ok(Self {
            isa: ISA.get_or_init(host_isa).as_ref().map_err(Error::clone)?,
            context: Context::new(),
            text: Vec::new(),
            offsets: FxHashMap::default(),
            fixups: Vec::new(),
        })
    }

    /// Compiles the function that `write` writes, and passes on its result.
    pub fn add<T>(
        &mut self,
        symbol: Symbol,
        write: impl FnOnce(&mut clif::Function) -> T,
    ) -> Result<T, Error> {
        self.context.clear();
        let result = write(&mut self.context.func);
        let compiled = self.context.compile(self.isa.as_ref(), &mut ControlPlane::default());
        compiled.map_err(|error| Error::Codegen(format!("{:?}", error.inner)))?;
        let buffer = &self.context.compiled_code().expect("it has just been compiled").buffer;

        let start = self.text.len().next_multiple_of(FUNCTION_ALIGN.max(buffer.alignment as usize));
        self.text.resize(start, 0);
        self.text.extend_from_slice(buffer.data());
        self.offsets.insert(symbol.name(), start);
        for reloc in buffer.relocs() {
            let unknown = || Error::Codegen(format!("cannot link {reloc:?}"));
            let field = match reloc.kind {
                Reloc::Abs8 => Field::Absolute64,
                Reloc::X86PCRel4 | Reloc::X86CallPCRel4 | Reloc::X86CallPLTRel4 => {
                    Field::Relative32
                }
                Reloc::Arm64Call => Field::Words { bits: 26, at: 0 },
                Reloc::Aarch64AdrPrelPgHi21 => Field::Page,
                Reloc::Aarch64AddAbsLo12Nc => Field::Low12(0),
                _ => return Err(unknown()),
            };
            let target = match reloc.target {
                FinalizedRelocTarget::Func(offset) => Target::Offset(start + offset as usize),
                FinalizedRelocTarget::ExternalName(ExternalName::User(name)) => {
                    Target::Symbol(self.context.func.params.user_named_funcs()[name].clone())
                }
                FinalizedRelocTarget::ExternalName(ExternalName::LibCall(call)) => {
                    Target::Address(c_name(call).and_then(libcalls::address).ok_or_else(unknown)?)
                }
                FinalizedRelocTarget::ExternalName(_) => return Err(unknown()),
            };
            self.fixups.push((start + reloc.offset as usize, field, target, reloc.addend));
        }
        Ok(result)
    }

    /// Also gives the offset of one function.
    pub fn link(self, wanted: Symbol) -> Result<(Code, usize), Error> {
        let mut draft = Draft::new(self.text.len())?;
        draft.bytes().copy_from_slice(&self.text);
        for (offset, field, target, addend) in self.fixups {
            let address = match target {
                Target::Symbol(name) => draft.address() + self.offsets[&name] as u64,
                Target::Offset(offset) => draft.address() + offset as u64,
                Target::Address(address) => address,
            };
            draft.relocate(offset, field, address.wrapping_add_signed(addend))?;
        }
        Ok((draft.finish()?, self.offsets[&wanted.name()]))
    }
}

fn host_isa() -> Result<OwnedTargetIsa, Error> {
    let fail = |error: &dyn std::fmt::Display| Error::Codegen(error.to_string());
    let mut flags = settings::builder();
    for (name, value) in SETTINGS {
        flags.set(name, value).map_err(|error| fail(&error))?;
    }
    let host = cranelift_native::builder().map_err(|error| fail(&error))?;
    host.finish(settings::Flags::new(flags)).map_err(|error| fail(&error))
}

/// What Cranelift calls on processors without SSE4.1 or FMA.
fn c_name(call: LibCall) -> Option<&'static str> {
    Some(match call {
        LibCall::CeilF32 => "ceilf",
        LibCall::CeilF64 => "ceil",
        LibCall::FloorF32 => "floorf",
        LibCall::FloorF64 => "floor",
        LibCall::TruncF32 => "truncf",
        LibCall::TruncF64 => "trunc",
        LibCall::NearestF32 => "rintf",
        LibCall::NearestF64 => "rint",
        LibCall::FmaF32 => "fmaf",
        LibCall::FmaF64 => "fma",
        _ => return None,
    })
}
