//! What a launch tells the compiler.

/// Facts that hold for every launch that uses the code. The device checks them before each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Known {
    /// By argument; missing entries are unknown.
    pub args: Vec<KnownArg>,
    /// Both the local size and the enqueued local size.
    pub local_size: Option<[u32; 3]>,
    /// By dimension.
    pub global_size: [Option<u64>; 3],
    pub zero_offset: bool,
    /// No two pointer or image arguments share memory, unless the kernel writes to neither. None
    /// points into a global variable that the kernel names.
    pub disjoint: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum KnownArg {
    #[default]
    Unknown,
    /// The bits of a scalar or a sampler.
    Value(u64),
    /// Some of the bytes that the parameter points to, for an image or an argument passed as bytes.
    Pointee(Vec<Option<u8>>),
}
