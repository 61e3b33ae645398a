//! Images: their formats and shapes, and the boxes of bytes that their regions are.
//!
//! Every kind is stored as slices of rows. The layers of an array are slices, so those of a 1-D
//! array have one row each.

use std::sync::Arc;

pub use weftcl_builtins::image::Format;
use weftcl_builtins::image::{Descriptor, channel, order};
use weftcl_ir::ImageKind;

use crate::device::{Bytes, Extent};
use crate::memory::Backing;
use crate::{Contents, Context, Memory, Rect, Region, Result, Usage, bail, ensure, error, limits};

/// Checks that the specification has this format, whether or not it is supported.
pub fn check_format(format: Format) -> Result<()> {
    use {channel::*, order::*};
    let Format { channel_order, channel_type } = format;
    let known_order = matches!(channel_order, R..=DEPTH | SRGB..=ABGR);
    let valid = match channel_type {
        UNORM_SHORT_565 | UNORM_SHORT_555 | UNORM_INT_101010 => matches!(channel_order, RGB | RGBX),
        UNORM_INT_101010_2 => channel_order == RGBA,
        SNORM_INT8..=FLOAT => known_order,
        _ => false,
    };
    ensure!(
        valid,
        InvalidImageFormatDescriptor,
        "channel order {channel_order:#x} with channel type {channel_type:#x} is not a format"
    );
    Ok(())
}

/// Whether images of this kind can have this format, for kernels to read or to write as well.
pub fn supports_format(kind: ImageKind, format: Format, written: bool) -> bool {
    Format::supported().any(|supported| supported == format)
        && (format.is_writable() || !written)
        && (!format.is_depth() || matches!(kind, ImageKind::D2 | ImageKind::D2Array))
}

/// The kind and size of an image. Depth images are 2-D images or arrays with a depth format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageShape {
    pub kind: ImageKind,
    /// Pixels, rows, and slices or layers; 1 where the kind has none.
    pub size: [usize; 3],
}

impl ImageShape {
    /// Whether the kind has a slice pitch.
    pub fn has_slices(self) -> bool {
        matches!(self.kind, ImageKind::D1Array | ImageKind::D2Array | ImageKind::D3)
    }

    fn check(self) -> Result<()> {
        use limits::*;
        let most = match self.kind {
            ImageKind::D1Buffer => [IMAGE_BUFFER_PIXELS, 1, 1],
            ImageKind::D3 => [IMAGE_3D_SIDE; 3],
            _ => [IMAGE_2D_SIDE, IMAGE_2D_SIDE, IMAGE_ARRAY_LAYERS],
        };
        let size = self.size;
        ensure!(!size.contains(&0), InvalidImageSize, "the image's size {size:?} has a 0 in it");
        ensure!(
            size.iter().zip(most).all(|(&side, most)| side <= most),
            InvalidImageSize,
            "the image's size {size:?} exceeds the device's limits, {most:?}"
        );
        Ok(())
    }
}

/// The steps between rows and between slices, in bytes. 0 means no padding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pitches {
    pub row: usize,
    pub slice: usize,
}

/// What makes a memory object an image.
pub struct Image {
    pub shape: ImageShape,
    pub format: Format,
    pub pitches: Pitches,
    pub(crate) descriptor: Descriptor,
}

impl Image {
    /// Checks a description and fills in the pitches. The image has no storage yet.
    pub fn new(shape: ImageShape, format: Format, pitches: Pitches, usage: &Usage) -> Result<Self> {
        check_format(format)?;
        shape.check()?;
        ensure!(
            supports_format(shape.kind, format, usage.kernel.write && !usage.kernel.read),
            ImageFormatNotSupported,
            "channel order {:#x} with channel type {:#x} is not among those that \
             clGetSupportedImageFormats lists for this image",
            format.channel_order,
            format.channel_type
        );
        let [width, height, _] = shape.size;
        let pixel = format.texel_bytes() as usize;
        let row = if pitches.row == 0 { width * pixel } else { pitches.row };
        ensure!(
            row >= width * pixel && row.is_multiple_of(pixel),
            InvalidImageDescriptor,
            "the row pitch {row} must be a multiple of {pixel} bytes, and at least {}",
            width * pixel
        );
        let least = row.saturating_mul(height);
        let slice = if pitches.slice == 0 || !shape.has_slices() { least } else { pitches.slice };
        ensure!(
            slice >= least && slice.is_multiple_of(row),
            InvalidImageDescriptor,
            "the slice pitch {slice} must be a multiple of the row pitch {row}, and at least {least}"
        );
        let pitches = Pitches { row, slice };
        Ok(Self { shape, format, pitches, descriptor: Descriptor::default() })
    }

    pub fn pixel_bytes(&self) -> usize {
        self.format.texel_bytes() as usize
    }

    fn size(&self) -> usize {
        self.pitches.slice.saturating_mul(self.shape.size[2])
    }

    /// The kind of kernel parameter that takes this image.
    pub(crate) fn parameter_kind(&self) -> ImageKind {
        match (self.shape.kind, self.format.is_depth()) {
            (ImageKind::D2, true) => ImageKind::D2Depth,
            (ImageKind::D2Array, true) => ImageKind::D2ArrayDepth,
            (kind, _) => kind,
        }
    }

    fn rect(&self, [x, y, z]: [usize; 3]) -> Rect {
        let Pitches { row, slice } = self.pitches;
        Rect { origin: [x * self.pixel_bytes(), y, z], row_pitch: row, slice_pitch: slice }
    }

    fn extent(&self, [width, rows, slices]: [usize; 3]) -> Extent {
        Extent { row_bytes: width * self.pixel_bytes(), rows, slices }
    }

    fn stored_at(mut self, address: usize) -> Option<Box<Self>> {
        // The limits keep each size within 32 bits.
        let [width, height, depth] = self.shape.size.map(|side| side as u32);
        self.descriptor = Descriptor {
            data: address as u64,
            row_pitch: self.pitches.row as u64,
            slice_pitch: self.pitches.slice as u64,
            width,
            height,
            depth,
            channel_order: self.format.channel_order,
            channel_type: self.format.channel_type,
            texel_bytes: self.format.texel_bytes(),
        };
        Some(Box::new(self))
    }
}

impl Memory {
    /// Makes an image with storage of its own, or in the application's memory.
    ///
    /// # Safety
    ///
    /// An address in `contents` has the image's pixels at the image's pitches: for now if they are
    /// copied, and for the image's life if they are borrowed.
    pub unsafe fn new_image(
        context: Arc<Context>,
        usage: Usage,
        mut image: Image,
        contents: Contents,
    ) -> Result<Arc<Self>> {
        let (given, extent) = (image.rect([0; 3]), image.extent(image.shape.size));
        if !matches!(contents, Contents::Borrowed(_)) {
            image.pitches =
                Pitches { row: extent.row_bytes, slice: extent.row_bytes * extent.rows };
        }
        let (size, most) = (image.size(), context.max_allocation());
        ensure!(
            size as u64 <= most,
            MemObjectAllocationFailure,
            "the image needs {size} bytes, more than CL_DEVICE_MAX_MEM_ALLOC_SIZE, {most}"
        );
        let (backing, bytes) = Self::storage(&context, &usage, size, contents)?;
        let memory = Self::new(context, usage, backing, bytes, image.stored_at(bytes.address));
        if let Contents::Copied(address) = contents {
            // SAFETY: the caller vouches for the pixels.
            let from = unsafe { Region::host_rect(address, given, extent) }?;
            memory.initialize(&from, &memory.rect(Rect::default(), extent)?)?;
        }
        Ok(memory)
    }

    /// Makes an image that shows this buffer's bytes, or this 2-D image's under another order.
    pub fn image_view(self: &Arc<Self>, usage: Usage, mut image: Image) -> Result<Arc<Self>> {
        match (self.image(), image.shape.kind) {
            (None, ImageKind::D1Buffer | ImageKind::D2) => {}
            (Some(original), ImageKind::D2) => {
                ensure!(
                    original.shape == image.shape,
                    InvalidImageDescriptor,
                    "an image of an image must have the same kind and size"
                );
                ensure!(
                    original.format.channel_type == image.format.channel_type
                        && storage_order(original.format) == storage_order(image.format),
                    InvalidImageFormatDescriptor,
                    "an image of an image may differ only between sRGB and linear, or depth and red"
                );
                image.pitches = original.pitches;
            }
            _ => bail!(InvalidImageDescriptor, "this kind of image cannot view that memory object"),
        }
        let bytes = Bytes { address: self.bytes.address, size: image.size() };
        ensure!(
            bytes.size <= self.size(),
            InvalidImageDescriptor,
            "the image needs {} bytes and its buffer has {}",
            bytes.size,
            self.size()
        );
        let (backing, image) = (Backing::Within(self.clone()), image.stored_at(bytes.address));
        Ok(Self::new(self.context.clone(), usage, backing, bytes, image))
    }

    /// The image that this object is.
    pub fn as_image(&self) -> Result<&Image> {
        self.image().ok_or_else(|| error!(InvalidMemObject, "this is a buffer, not an image"))
    }

    /// A box of the image's pixels, in the coordinates of the API: those give a 1-D array's layer
    /// second, so its layers are the region's rows.
    pub fn pixels(self: &Arc<Self>, origin: [usize; 3], region: [usize; 3]) -> Result<Region> {
        let image = self.as_image()?;
        let layers_are_rows = image.shape.kind == ImageKind::D1Array;
        let [width, height, depth] = image.shape.size;
        let size = if layers_are_rows { [width, depth, 1] } else { [width, height, depth] };
        ensure!(
            (0..3).all(|i| region[i] > 0 && origin[i].saturating_add(region[i]) <= size[i]),
            InvalidValue,
            "the region {region:?} at {origin:?} is not within the image's {size:?} pixels; \
             a dimension that the image lacks needs an origin of 0 and a size of 1"
        );
        let mut rect = image.rect(origin);
        if layers_are_rows {
            (rect.row_pitch, rect.slice_pitch) = (rect.slice_pitch, 0);
        }
        self.rect(rect, image.extent(region))
    }

    /// How the application lays out its side of a transfer of this image's pixels.
    pub fn host_layout(&self, pitches: Pitches) -> Result<Rect> {
        let Pitches { row, slice } = pitches;
        let shape = self.as_image()?.shape;
        let (row_pitch, slice_pitch) = match shape.kind {
            ImageKind::D1Array => (if slice == 0 { row } else { slice }, 0),
            _ if shape.has_slices() => (row, slice),
            _ if slice == 0 => (row, 0),
            _ => bail!(InvalidValue, "the slice pitch must be 0 for a 1-D or 2-D image"),
        };
        Ok(Rect { origin: [0; 3], row_pitch, slice_pitch })
    }
}

/// The order that stores its channels as this format does.
fn storage_order(format: Format) -> u32 {
    match format.channel_order {
        order::SRGBA => order::RGBA,
        order::SBGRA => order::BGRA,
        order::DEPTH => order::R,
        other => other,
    }
}
