//! The vocabulary: types, address spaces and operations, each with its name in the text form.

use crate::{FuncId, GlobalId, Slot, SubGroupOp};

macro_rules! vocabulary {
    ($($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident $text:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($(#[$about])* $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|each| each.name() == name)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }
    )*};
}

vocabulary! {
    /// The type of a value. A pointer is an `I64`, and a `half` is its bits in an `I16`.
    Type {
        /// Of an instruction that has no result of its own.
        Void "void",
        /// A truth value. It is never in memory, and only `And`, `Or`, `Xor`, `Select`, `ZExt`
        /// and `SExt` compute with it.
        I1 "i1",
        I8 "i8", I16 "i16", I32 "i32", I64 "i64", F32 "f32", F64 "f64",
    }

    /// Accesses to different named spaces never overlap; `Generic` may overlap any.
    Space { Private "private", Local "local", Global "global", Constant "constant", Generic "generic", }

    /// One operand, of the result's type.
    UnOp {
        FNeg "fneg", FAbs "fabs", Sqrt "sqrt", Floor "floor", Ceil "ceil", FTrunc "ftrunc",
        /// Rounds to the nearest integer, ties to even.
        Rint "rint",
        /// Counts leading zeros; the width for zero.
        Clz "clz",
        /// Counts trailing zeros; the width for zero.
        Ctz "ctz",
        Popcnt "popcnt",
    }

    /// Two operands, both of the result's type. Integers wrap, and shift counts are taken modulo
    /// the width. Division by zero and `MIN / -1` divide by one instead.
    BinOp {
        Add "add", Sub "sub", Mul "mul", SMulHi "smulhi", UMulHi "umulhi",
        SDiv "sdiv", UDiv "udiv", SRem "srem", URem "urem",
        And "and", Or "or", Xor "xor", Shl "shl", LShr "lshr", AShr "ashr", RotL "rotl",
        SMin "smin", SMax "smax", UMin "umin", UMax "umax",
        /// `Add` of a pointer and a byte offset. The result points into the same object.
        PtrAdd "ptradd",
        FAdd "fadd", FSub "fsub", FMul "fmul", FDiv "fdiv",
    }

    /// Comparisons. Those of floats are false on NaN, except `FNe`.
    Cmp {
        Eq "eq", Ne "ne", SLt "slt", SLe "sle", ULt "ult", ULe "ule",
        FEq "feq", FNe "fne", FLt "flt", FLe "fle",
    }

    /// Conversions to the result's type. Those that round do so to the nearest, ties to even.
    Cast {
        /// To a narrower integer, but never to `I1`: compare instead.
        Trunc "trunc",
        ZExt "zext", SExt "sext", FExt "fext", FDemote "fdemote",
        /// From `I32` or `I64`.
        SToF "stof",
        /// From `I32` or `I64`.
        UToF "utof",
        /// To `I32` or `I64`, towards zero. NaN and values out of range give `MIN`.
        FToS "ftos",
        /// To `I32` or `I64`, as `x >= 2^(n-1) ? ftos(x - 2^(n-1)) ^ MIN : ftos(x)`.
        FToU "ftou",
        /// Between an integer and a float of one width.
        Bitcast "bitcast",
        /// From the bits of a `half` to `F32`.
        HalfToF "htof",
        /// From `F32` to the bits of a `half`.
        FToHalf "ftoh",
    }

    /// What a work-item can ask about its launch. All are `I64`. Beyond the launch's dimensions
    /// sizes are one and the others zero.
    Query {
        GlobalId "global_id", LocalId "local_id", GroupId "group_id",
        GlobalSize "global_size", LocalSize "local_size", EnqueuedLocalSize "enqueued_local_size",
        NumGroups "num_groups", GlobalOffset "global_offset", WorkDim "work_dim",
        /// The kernel's sub-group width, whatever the dimension: see [`crate::sub_group`].
        SubGroupWidth "sub_group_width",
        /// The work-item's lane in its sub-group, whatever the dimension.
        SubGroupLane "sub_group_lane",
    }

    /// Atomic operations on `I32` or `I64`, and `Xchg` on `I16` too. All but `Store` give the value found.
    AtomicOp {
        /// Operands: address.
        Load "load",
        /// Operands: address, expected, desired.
        CmpXchg "cmpxchg",
        /// Operands, here and below: address, value.
        Store "store",
        Xchg "xchg", Add "add", Sub "sub", And "and", Or "or", Xor "xor",
        SMin "smin", SMax "smax", UMin "umin", UMax "umax",
        /// Adds the floats that have these bits, as [`BinOp::FAdd`] does.
        FAdd "fadd",
    }

    /// Memory orders.
    Order { Relaxed "relaxed", Acquire "acquire", Release "release", AcqRel "acq_rel", SeqCst "seq_cst", }

    /// The work-items for which an atomic, a fence or a barrier holds.
    Scope { WorkItem "work_item", SubGroup "sub_group", WorkGroup "work_group", Device "device", System "system", }

    /// What the source says and no other instruction does. A front end gives these only to a
    /// device that checks kernels.
    Mark {
        /// Operands: the address of a slot, whose variable is declared here with no value.
        Declare "declare",
        /// Operands: a slot's or a variable's address or a kernel's parameter, and the size in bytes
        /// of the numbers that it holds, [`Mark::UNION`] or [`Mark::BYTES`].
        Elements "elements",
        /// The next instruction moves bytes of a larger whole, which may be padding.
        Bulk "bulk",
        /// Operands: the alignment of a whole, and how far past a multiple of that the next access is.
        Within "within",
        /// Operands: two sizes in bytes. Elements of the first are taken for ones of the second.
        Reinterpret "reinterpret",
        /// Operands: the `CLK_*_MEM_FENCE` flags of the next barrier.
        Fences "fences",
        /// Operands: a number for the turns of the loops around the next barrier.
        Turn "turn",
        /// Operands: values that leave the kernel here.
        Use "use",
        /// Operands: an index into an array that is only a part of its object, and the array's length.
        Subscript "subscript",
        /// Operands: those of a `mad`.
        Mad "mad",
        /// Operands: an image; a sampler's bits or [`Mark::NO_SAMPLER`], perhaps with [`Mark::LAYERS`];
        /// and a coordinate for each of the descriptor's three axes.
        ReadTexel "read_texel", WriteTexel "write_texel",
        TexelWritten "texel_written",
    }

    /// Services of the device. Each takes up to three `I64` operands and gives an `I64`.
    HostCall {
        /// Operands: the format string, the packed arguments and their size in bytes.
        Printf "printf",
        /// Operands: a generic pointer. Gives the private, local or global [`Space`], as a number.
        SpaceOf "space_of",
        // `weftcl_builtins::pipe` gives the operands of these.
        ReadPipe "read_pipe", WritePipe "write_pipe",
        ReserveRead "reserve_read", ReserveWrite "reserve_write",
        ReadReserved "read_reserved", WriteReserved "write_reserved",
        Commit "commit", CountPackets "count_packets",
        // `weftcl_builtins::enqueue` gives the operands of these.
        Enqueue "enqueue", DefaultQueue "default_queue", AskOfBlock "ask_of_block",
        CreateEvent "create_event", RetainEvent "retain_event", ReleaseEvent "release_event",
        IsEvent "is_event", SetEvent "set_event", ProfileEvent "profile_event",
        /// No operands. Gives a count of the device's clock cycles.
        Clock "clock",
    }
}

impl Type {
    /// The type of a pointer.
    pub const PTR: Self = Self::I64;

    pub fn bits(self) -> u32 {
        match self {
            Self::Void => 0,
            Self::I1 => 1,
            Self::I8 => 8,
            Self::I16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether this is `I8` to `I64`.
    pub fn is_int(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The integer type of this many bytes.
    pub fn int(bytes: u32) -> Option<Self> {
        [Self::I8, Self::I16, Self::I32, Self::I64].into_iter().find(|ty| ty.bytes() == bytes)
    }

    /// The integer type of the same width.
    pub fn as_int(self) -> Self {
        match self {
            Self::F32 => Self::I32,
            Self::F64 => Self::I64,
            other => other,
        }
    }

    /// All ones in this type's width.
    pub fn mask(self) -> u64 {
        u64::MAX.checked_shr(64 - self.bits()).unwrap_or(0)
    }

    /// The signed reading of a value of this type.
    pub fn signed(self, bits: u64) -> i64 {
        let spare = 64 - self.bits().max(1);
        (bits << spare) as i64 >> spare
    }
}

impl Mark {
    /// Its members have numbers of different sizes.
    pub const UNION: u32 = 0;
    /// It holds plain `char`s, which may stand for anything.
    pub const BYTES: u32 = u32::MAX;
    pub const NO_SAMPLER: u32 = 0x100;
    /// The third axis counts the layers of an array.
    pub const LAYERS: u32 = 0x200;
}

impl Space {
    /// Constant arguments are buffers, which may be global arguments of the same launch too, but
    /// writing to what is read as constant is undefined.
    pub fn may_overlap(self, other: Self) -> bool {
        self == other || self == Self::Generic || other == Self::Generic
    }
}

impl BinOp {
    pub fn commutes(self) -> bool {
        use BinOp::*;
        matches!(self, Add | Mul | SMulHi | UMulHi | And | Or | Xor | FAdd | FMul)
            || matches!(self, SMin | SMax | UMin | UMax)
    }
}

/// How a load or a store touches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    /// The alignment in bytes that the source promises. Back ends do not fault without it.
    pub align: u16,
    pub volatile: bool,
}

impl Access {
    /// A plain access, aligned to the size of `ty`.
    pub fn natural(space: Space, ty: Type) -> Self {
        Self { space, align: ty.bytes() as u16, volatile: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Atomic {
    pub op: AtomicOp,
    pub space: Space,
    pub order: Order,
    pub scope: Scope,
}

/// What a value is. Operands are in [`crate::ValueData::args`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Zero-extended bits. Constants are interned, are in no block and are usable everywhere.
    Const(u64),
    /// A parameter of a block; those of the entry block are the function's.
    Param,
    Unary(UnOp),
    Binary(BinOp),
    Cmp(Cmp),
    Cast(Cast),
    /// `a * b + c`, rounded once.
    Fma,
    /// Operands: an `I1`, the value if true, the value if false.
    Select,
    /// The second field is the dimension, 0 to 2.
    Query(Query, u8),
    SlotAddr(Slot),
    GlobalAddr(GlobalId),
    FuncAddr(FuncId),
    /// Operands: address.
    Load(Access),
    /// Operands: address, value.
    Store(Access),
    Atomic(Atomic),
    Fence(Order, Scope),
    /// Waits for the work-group, and makes its memory consistent. A work-item that has returned
    /// counts as arrived.
    Barrier,
    /// Convergent: see [`crate::sub_group`] for who takes part, and for an optional last operand.
    SubGroup(SubGroupOp),
    /// Its type is `Void`; `Result` instructions, which follow it directly, name what it returns.
    Call(FuncId),
    /// Like `Call`, with the callee's address as the first operand. All its results are named.
    CallIndirect,
    /// The result with this index of the call that is the operand.
    Result(u32),
    Host(HostCall),
    Mark(Mark),
    /// Calls the C function whose address is the first operand. All operands and the result are `I64`.
    /// Only the checker makes it, and only the simple form runs it.
    Native,
    /// A pure operation of up to three operands, which only the back end that made it understands.
    /// It lets that back end run the scalar passes again after it has begun to lower a kernel.
    Machine(u8),
}

impl Op {
    /// Whether the value depends on its operands and the work-item alone, and has no effect. Such
    /// an instruction cannot fault, so it may be moved, repeated or dropped.
    pub fn is_pure(self) -> bool {
        use Op::*;
        matches!(self, Const(_) | Unary(_) | Binary(_) | Cmp(_) | Cast(_) | Fma | Select)
            || matches!(self, Query(..) | SlotAddr(_) | GlobalAddr(_) | FuncAddr(_) | Machine(_))
    }

    /// Whether it is pure, and quick enough to run where its value may not be needed.
    pub fn is_cheap(self) -> bool {
        use BinOp::{FDiv, SDiv, SRem, UDiv, URem};
        let is_slow = matches!(
            self,
            Self::Binary(SDiv | UDiv | SRem | URem | FDiv) | Self::Unary(UnOp::Sqrt)
        );
        self.is_pure() && !is_slow
    }

    /// Whether the instruction must stay even if nothing uses its value.
    pub fn has_effect(self) -> bool {
        match self {
            Self::Load(access) => access.volatile,
            Self::Param | Self::Result(_) => false,
            other => !other.is_pure(),
        }
    }
}
