//! What instrumented code and the device agree on.

use weftcl_ir::{Atomic, GlobalId, Loc, Order, Scope, Space};

/// The most bytes of one access: those of the largest vector.
pub const MAX_ACCESS: usize = 128;

/// Where values pass between a kernel and its hooks.
///
/// An *origin* is zero for a value that is wholly defined. Otherwise it says where the value came
/// from: it is the index of a [`Site`], or a larger number that the device has made up.
#[repr(C, align(16))]
pub struct Mailbox {
    pub data: [u8; MAX_ACCESS],
    /// The bits of `data` that are undefined.
    pub undefined: [u8; MAX_ACCESS],
    /// Of what an atomic operation finds.
    pub origin: u32,
}

/// A C function of 64-bit integers. The first three are the [`Mailbox`], the index of a [`Site`]
/// and the work-item's linear local id; the others are listed here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    /// An address and a [`Handle`]. Fills the mailbox with this many bytes, and gives their origin.
    Load(usize),
    /// An address, a handle, the origin of the mailbox's bytes, and the origin to report if they are
    /// going to global memory.
    Store(usize),
    /// An address and a handle. Gives the address to use in its place.
    Atomic,
    Fence,
    /// The handle of a private variable, which becomes undefined.
    Declare,
    /// The handle of a private variable that the library has written.
    Define,
    /// An address. Gives the handle of the object that it is in, or just behind.
    Locate,
    /// An origin, or zero where the site itself is the fault.
    Report,
    /// An index that is outside the array of a [`What::Subscript`].
    Overrun,
    /// Before a barrier: its fence flags, and a number for the turns of the loops around it.
    Arrive,
    /// After a barrier.
    Depart,
    /// Before a sub-group barrier: its fence flags, and the lanes that have come.
    MeetLanes,
    /// An image's descriptor, and how it is sampled, as in [`weftcl_ir::Mark::ReadTexel`].
    /// The mailbox holds three coordinates, as `f64`.
    Texel,
    /// After the write that the last `Texel` announced.
    TexelWritten,
}

/// Names the object that a pointer was derived from.
///
/// A private variable's has the number of its [`Variable`], from one, above its address. Its bytes are
/// followed by a [gap](crate::GAP), and then by as many that say which bits are undefined. Other
/// handles are indices: the unknown object, the kernel's arguments, the program's variables, and
/// whatever the device adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(pub u64);

impl Handle {
    pub const UNKNOWN: Self = Self(0);
    pub const ADDRESS_BITS: u32 = 48;

    pub fn of_arg(index: usize) -> Self {
        Self(1 + index as u64)
    }

    pub fn of_global(args: usize, id: GlobalId) -> Self {
        Self::of_arg(args + id.0 as usize)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// The index and the address of a private variable.
    #[inline]
    pub fn as_private(self) -> Option<(usize, u64)> {
        let index = (self.0 >> Self::ADDRESS_BITS).checked_sub(1)?;
        Some((index as usize, self.0 & ((1 << Self::ADDRESS_BITS) - 1)))
    }
}

/// A private variable that stays in memory.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub site: u32,
    pub size: u64,
}

/// How the kernel's code may use an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The bitwise or of the size and the alignment of every write.
    pub writes: u32,
    /// Whether it is read, or used atomically.
    pub is_shared: bool,
}

impl Usage {
    pub fn and(self, other: Self) -> Self {
        Self { writes: self.writes | other.writes, is_shared: self.is_shared || other.is_shared }
    }
}

/// A place in the kernel that a hook speaks of.
#[derive(Clone, Debug)]
pub struct Site {
    pub loc: Loc,
    pub what: What,
}

#[derive(Clone, Debug)]
pub enum What {
    Nothing,
    Access(Reach),
    /// A private variable. A temporary has no name.
    Variable(String),
    /// Where a value has to be defined.
    Use(Use),
    Division,
    /// Of a member or a row.
    Subscript {
        length: u64,
    },
    /// Elements of one size, in bytes, are taken for elements of another.
    Reinterpretation {
        from: u32,
        to: u32,
    },
    Mad,
    /// With `needs_all`, a work-item that has returned does not count as arrived.
    Barrier {
        needs_all: bool,
    },
    Fence(Order, Scope),
    Texel {
        writes: bool,
    },
}

/// One access to memory. The lanes of a vector are one.
#[derive(Clone, Copy, Debug)]
pub struct Reach {
    pub space: Space,
    pub size: u32,
    /// Its address should be `skew` bytes past a multiple of `align`.
    pub align: u32,
    pub skew: u32,
    pub writes: bool,
    /// Also that of a plain access which stands for a relaxed atomic one.
    pub atomic: Option<Atomic>,
    /// Whether it is volatile, and may be in global memory.
    pub is_volatile: bool,
    /// Whether it may be waiting for another work-group.
    pub polls: bool,
    /// Whether it is a store of numbers that the source names, with no padding among them.
    pub is_exact: bool,
}

impl Reach {
    /// A plain read of nothing.
    pub const NONE: Self = Self {
        space: Space::Generic,
        size: 0,
        align: 1,
        skew: 0,
        writes: false,
        atomic: None,
        is_volatile: false,
        polls: false,
        is_exact: false,
    };

    #[inline(always)]
    pub fn is_aligned(&self, offset: u64) -> bool {
        offset as u32 & (self.align - 1) == self.skew
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Condition,
    Address,
    Divisor,
    AtomicOperand,
    Argument,
}
