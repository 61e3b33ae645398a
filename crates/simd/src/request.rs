//! What the vectoriser is asked, and what it answers.

use weftcl_abi::Needs;
use weftcl_ir::Loc;
use weftcl_opt::Known;

/// The name of the [`weftcl_abi::Entry`] in [`Tuned::llvm`].
pub const ENTRY_SYMBOL: &str = "weft_entry";

/// The vector instructions to write for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    /// 128 bits, with no instruction of any one processor: LLVM makes SSE or NEON of it.
    Portable,
    /// With FMA and F16C.
    Avx2,
    /// The F, BW, DQ and VL parts.
    Avx512,
}

impl Isa {
    /// The best that this processor has.
    pub fn host() -> Self {
        match weftcl_arch::vector_bits() {
            512 => Self::Avx512,
            256 => Self::Avx2,
            _ => Self::Portable,
        }
    }

    pub(crate) fn registers(self) -> u32 {
        match self {
            Self::Portable => weftcl_arch::TARGET.vector_registers,
            Self::Avx2 => 16,
            Self::Avx512 => 32,
        }
    }

    /// The 32-bit lanes of a register.
    pub fn lanes(self) -> u32 {
        match self {
            Self::Portable => 4,
            Self::Avx2 => 8,
            Self::Avx512 => 16,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    pub isa: Isa,
    pub known: Known,
    /// Whether all the memory objects of the launch are within [`Request::SMALL_OBJECT_BYTES`].
    pub small_objects: bool,
    /// The base-two logarithm of a typical global size, rounded down. It only steers choices: the
    /// code is right for any size.
    pub extent_log2: [u8; 3],
    /// Which of the [`Tuned::choices`] to compile. Zero is the cost model's favourite.
    pub choice: usize,
}

impl Request {
    /// Offsets within an object of at most this size are computed in 32 bits.
    pub const SMALL_OBJECT_BYTES: u64 = (1 << 31) - (1 << 26);

    /// A request for code that serves every launch.
    pub fn general(isa: Isa) -> Self {
        let known = Known::default();
        Self { isa, known, small_objects: false, extent_log2: [10; 3], choice: 0 }
    }
}

/// The facts that are worth putting into [`Request::known`], beyond those that seldom change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interest {
    pub local_size: bool,
    /// By argument.
    pub args: Vec<bool>,
}

/// A vectorised kernel.
#[derive(Clone, Debug)]
pub struct Tuned {
    /// A module in LLVM's text form, for LLVM 15 and later, without a target triple.
    pub llvm: String,
    /// The LLVM pass pipeline that it needs.
    pub passes: &'static str,
    pub needs: Needs,
    /// The work-items in one vector.
    pub width: u32,
    /// The work-items that run together, by dimension. Spans that hold a multiple run fastest.
    /// For a kernel that polls, only the first dimension is given.
    pub tile: [u32; 3],
    /// How many ways of compiling this request are worth timing. All give the same results.
    pub choices: usize,
    pub remarks: Vec<Remark>,
}

/// Something slow that the kernel's author could change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remark {
    pub loc: Loc,
    pub message: String,
}

/// Why a kernel has no tuned form.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the tuned form does not support {0}")]
    Unsupported(&'static str),
}
