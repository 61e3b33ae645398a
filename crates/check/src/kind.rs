//! The kinds of finding. Their names are promised.

macro_rules! kinds {
    ($($kind:ident $name:literal $is_hint:literal $summary:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Kind {
            $(#[doc = $summary] $kind,)*
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => $name,)* }
            }

            /// A hint does not fail the run.
            pub fn is_hint(self) -> bool {
                match self { $(Self::$kind => $is_hint,)* }
            }

            pub fn summary(self) -> &'static str {
                match self { $(Self::$kind => $summary,)* }
            }
        }
    };
}

kinds! {
    OutOfBounds "out-of-bounds" false "A kernel reads or writes outside an object";
    UninitializedRead "uninitialized-read" false "A kernel uses a value that nothing wrote";
    DataRace "data-race" false "Work-items use one location in no order, and one writes";
    BarrierDivergence "barrier-divergence" false "Only some work-items of a group reach a barrier";
    DivideByZero "divide-by-zero" false "A kernel divides an integer by zero";
    MisalignedAccess "misaligned-access" false "An address is not aligned for the type at it";
    AccessFlags "access-flags" false "A kernel does what a memory object's flags forbid";
    ImageOutOfRange "image-out-of-range" false "A kernel uses a pixel outside an image";
    EndianCast "endian-cast" false "The result of a cast depends on byte order";
    QueueRace "queue-race" false "Commands use the same bytes in no order, and one writes";
    MissingFlush "missing-flush" false "The host waits for a command that was never flushed";
    KernelArgRace "kernel-arg-race" false "Two threads use one kernel's arguments at once";
    UseWhileMapped "use-while-mapped" false "A command uses memory that is mapped";
    MissingUnmap "missing-unmap" false "A mapping is never unmapped";
    HostBufferChanged "host-buffer-changed" false "Host memory changes under a non-blocking transfer";
    LeakedObject "leaked-object" false "An object is never released";
    ReleasedObject "released-object" false "An object is used after its last release";
    UnfinishedUserEvent "unfinished-user-event" false "Something waits for a user event that is never set";
    MadPrecision "mad-precision" true "`mad` is used where precision may matter";
    MisalignedHostPointer "misaligned-host-pointer" true "Host memory is not aligned for use in place";
    NeedlessCopy "needless-copy" true "A transfer moves bytes that are already there";
    LargeWorkGroup "large-work-group" true "A work-group above 256 is used without asking for the limit";
    KeptByLibrary "kept-by-library" true "A library keeps its context and objects until the process ends";
}

impl Kind {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name)
    }
}
