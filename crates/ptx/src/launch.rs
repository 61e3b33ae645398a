//! A launch, as the device describes it.

/// The work-items of a launch. Unused dimensions have sizes of 1 and an offset of 0.
///
/// No size is zero. Where a local size does not divide its global size, the last groups are smaller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub global_size: [u64; 3],
    pub local_size: [u32; 3],
}

impl Range {
    pub(crate) fn is_uniform(&self) -> bool {
        (0..3).all(|dim| self.global_size[dim].is_multiple_of(self.local_size[dim].into()))
    }
}

/// The device memory that an argument reaches. A null pointer is the empty run at address 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    pub address: u64,
    /// `None` for a pointer into the middle of an allocation, or into one of unknown size.
    pub size: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arg<'a> {
    /// The zero-extended bits of a scalar or a sampler.
    Word(u64),
    /// A vector, struct or union.
    Bytes(&'a [u8]),
    /// A global or constant pointer.
    Buffer(Memory),
    /// This many bytes of local memory for each work-group.
    Local(u32),
    /// The bytes of a [`weftcl_builtins::image::Descriptor`] that holds the pixels' device address.
    /// `texture` is the handle of the object that [`crate::Code::textures`] asks for, if any.
    Image { descriptor: &'a [u8], pixels: Memory, texture: u64 },
}

impl<'a> Arg<'a> {
    pub(crate) fn memory(self) -> Memory {
        match self {
            Self::Buffer(memory) | Self::Image { pixels: memory, .. } => memory,
            _ => Memory::default(),
        }
    }

    /// What the kernel's parameter points to, if that travels with the launch.
    pub(crate) fn pointee(self) -> &'a [u8] {
        match self {
            Self::Bytes(bytes) | Self::Image { descriptor: bytes, .. } => bytes,
            _ => &[],
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    pub range: Range,
    pub args: &'a [Arg<'a>],
    /// The device address of the program's [`crate::Variables`].
    pub variables: u64,
    /// The device address of a [`crate::printf`] buffer, if [`crate::Kernel::prints`].
    pub printf: u64,
}
