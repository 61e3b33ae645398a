//! What commands do. Every transfer, of a buffer, a rectangle or an image, is a copy or a fill.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::device::{DeviceError, Engine};
use crate::launch::Launch;
use crate::{Kernel, Memory, Range, Region, Result, color, ensure};

/// Something that is ready to be done, with everything that it uses retained.
pub struct Work(Kind);

enum Kind {
    Nothing { _retained: Option<Arc<Memory>> },
    Copy { from: Region, to: Region },
    Fill { pattern: SmallVec<[u8; 16]>, to: Region },
    Launch(Launch),
    Host(Box<dyn FnOnce() + Send>),
}

impl Work {
    /// Markers and barriers only order other commands.
    pub fn nothing() -> Self {
        Self(Kind::Nothing { _retained: None })
    }

    /// Mapping and unmapping, which move nothing.
    pub fn touch(memory: Arc<Memory>) -> Self {
        Self(Kind::Nothing { _retained: Some(memory) })
    }

    /// A copy between regions of one extent.
    pub fn copy(from: Region, to: Region) -> Result<Self> {
        from.check_disjoint(&to)?;
        Ok(Self(Kind::Copy { from, to }))
    }

    pub fn fill_buffer(
        buffer: &Arc<Memory>,
        pattern: &[u8],
        offset: usize,
        size: usize,
    ) -> Result<Self> {
        let unit = pattern.len();
        ensure!(
            offset.is_multiple_of(unit) && size.is_multiple_of(unit),
            InvalidValue,
            "the offset {offset} and the size {size} must be multiples of the pattern's {unit} bytes"
        );
        Ok(Self(Kind::Fill { pattern: pattern.into(), to: buffer.range(offset, size)? }))
    }

    /// `color` has the bits of four floats or integers, as the image's channel type has it.
    pub fn fill_image(
        image: &Arc<Memory>,
        color: [u32; 4],
        origin: [usize; 3],
        region: [usize; 3],
    ) -> Result<Self> {
        let pattern = color::pixel(image.as_image()?.format, color);
        Ok(Self(Kind::Fill { pattern, to: image.pixels(origin, region)? }))
    }

    pub fn launch(kernel: &Kernel, range: Range) -> Result<Self> {
        Ok(Launch::new(kernel, range)?.map_or_else(Self::nothing, |it| Self(Kind::Launch(it))))
    }

    /// A function of the application's.
    pub fn host(function: impl FnOnce() + Send + 'static) -> Self {
        Self(Kind::Host(Box::new(function)))
    }

    /// Whether doing it at once costs the enqueuing thread less than passing it on.
    pub(crate) fn is_trivial(&self) -> bool {
        match &self.0 {
            Kind::Nothing { .. } => true,
            Kind::Copy { to, .. } | Kind::Fill { to, .. } => to.is_small(),
            Kind::Launch(_) | Kind::Host(_) => false,
        }
    }

    pub(crate) fn run(self, device: &dyn Engine) -> Result<(), DeviceError> {
        match self.0 {
            Kind::Nothing { .. } => {}
            Kind::Copy { from, to } => from.copy_to(&to, device),
            Kind::Fill { to, .. } if to.is_empty() => {}
            // SAFETY: regions are valid by construction.
            Kind::Fill { pattern, to } => unsafe { device.fill(&pattern, to.corner, to.extent) }?,
            Kind::Launch(launch) => return launch.run(device),
            Kind::Host(function) => function(),
        }
        Ok(())
    }
}
