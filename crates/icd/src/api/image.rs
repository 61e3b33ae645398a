//! Images, and the commands that move their pixels.

use weftcl_ir::ImageKind;
use weftcl_runtime::{Access, Format, Image, ImageShape, Pitches, Rect, Region, supports_format};

use super::prelude::*;
use super::{buffer, memory};

const KINDS: [(cl_mem_object_type, ImageKind); 6] = [
    (CL_MEM_OBJECT_IMAGE1D, ImageKind::D1),
    (CL_MEM_OBJECT_IMAGE1D_BUFFER, ImageKind::D1Buffer),
    (CL_MEM_OBJECT_IMAGE1D_ARRAY, ImageKind::D1Array),
    (CL_MEM_OBJECT_IMAGE2D, ImageKind::D2),
    (CL_MEM_OBJECT_IMAGE2D_ARRAY, ImageKind::D2Array),
    (CL_MEM_OBJECT_IMAGE3D, ImageKind::D3),
];

pub fn object_type(kind: ImageKind) -> cl_mem_object_type {
    KINDS.iter().find(|row| row.1 == kind).map_or(0, |row| row.0)
}

fn kind_of(object_type: cl_mem_object_type) -> Option<ImageKind> {
    KINDS.iter().find(|row| row.0 == object_type).map(|row| row.1)
}

fn raw_format(format: Format) -> cl_image_format {
    let Format { channel_order, channel_type } = format;
    cl_image_format { image_channel_order: channel_order, image_channel_data_type: channel_type }
}

/// What any of the calls that make an image says of it.
struct Description {
    shape: ImageShape,
    pitches: Pitches,
    parent: Handle<Memory>,
}

impl Description {
    fn read(descriptor: In<cl_image_desc>) -> Result<Self> {
        let Some(it) = descriptor.get() else {
            bail!(InvalidImageDescriptor, "image_desc is NULL")
        };
        let Some(kind) = kind_of(it.image_type) else {
            bail!(InvalidImageDescriptor, "{:#x} is not a type of image", it.image_type);
        };
        let plain = it.num_mip_levels == 0 && it.num_samples == 0;
        ensure!(plain, InvalidImageDescriptor, "num_mip_levels and num_samples must be 0");
        let size = match kind {
            ImageKind::D1 | ImageKind::D1Buffer => [it.image_width, 1, 1],
            ImageKind::D1Array => [it.image_width, 1, it.image_array_size],
            ImageKind::D2Array => [it.image_width, it.image_height, it.image_array_size],
            ImageKind::D3 => [it.image_width, it.image_height, it.image_depth],
            _ => [it.image_width, it.image_height, 1],
        };
        let pitches = Pitches { row: it.image_row_pitch, slice: it.image_slice_pitch };
        Ok(Self {
            shape: ImageShape { kind, size },
            pitches,
            parent: Handle::at(it.buffer as usize),
        })
    }
}

fn create(
    context: Arc<Context>,
    properties: Properties<u64>,
    flags: u64,
    format: In<cl_image_format>,
    Description { shape, pitches, parent }: Description,
    host: usize,
) -> Result<Handle<Memory>> {
    let Some(raw) = format.get() else {
        bail!(InvalidImageFormatDescriptor, "image_format is NULL")
    };
    let format = Format {
        channel_order: raw.image_channel_order,
        channel_type: raw.image_channel_data_type,
    };
    if !parent.is_null() || shape.kind == ImageKind::D1Buffer {
        let parent = parent.get_or(Code::InvalidImageDescriptor)?;
        context.check_same(&parent.context, "image's buffer")?;
        let usage = memory::view_usage(&parent, flags, properties)?;
        memory::contents(flags, host)?;
        let image = Image::new(shape, format, pitches, &usage).map_err(|error| {
            // The specification blames the format for the pitch of a view.
            error.recode(Code::InvalidImageDescriptor, Code::InvalidImageFormatDescriptor)
        })?;
        return Ok(Handle::new(parent.image_view(usage, image)?));
    }
    let (usage, contents) = (memory::usage(flags, properties)?, memory::contents(flags, host)?);
    let unpadded = pitches.row == 0 && (pitches.slice == 0 || !shape.has_slices());
    ensure!(
        host != 0 || unpadded,
        InvalidImageDescriptor,
        "without host_ptr the pitches must be 0"
    );
    let image = Image::new(shape, format, pitches, &usage)?;
    // SAFETY: the API obliges the application to keep the pixels at `host_ptr`.
    Ok(Handle::new(unsafe { Memory::new_image(context, usage, image, contents) }?))
}

/// The calls of OpenCL 1.0 have no descriptor to blame, and blame the size.
fn create_without_descriptor(
    context: Handle<Context>,
    flags: u64,
    format: In<cl_image_format>,
    shape: ImageShape,
    pitches: Pitches,
    host: usize,
) -> Result<Handle<Memory>> {
    let description = Description { shape, pitches, parent: Handle::NULL };
    let made = create(context.get()?, Properties::NULL, flags, format, description, host);
    made.map_err(|error| error.recode(Code::InvalidImageDescriptor, Code::InvalidImageSize))
}

impl Handle<Memory> {
    /// The object as an image for a command of this queue, and a box of its pixels.
    fn pixels(
        self,
        queue: &Queue,
        origin: Triple,
        region: Triple,
    ) -> Result<(Arc<Memory>, Region)> {
        let image = self.get_in(&queue.context)?;
        image.as_image()?;
        let pixels = image.pixels(origin.require("origin")?, region.require("region")?)?;
        Ok((image, pixels))
    }
}

/// A box of an image's pixels, and the part of a buffer that holds them without padding.
pub fn with_buffer(
    queue: &Queue,
    image: Handle<Memory>,
    origin: Triple,
    region: Triple,
    buffer: Handle<Memory>,
    offset: usize,
) -> Result<[Region; 2]> {
    let ((image, pixels), buffer) = (image.pixels(queue, origin, region)?, buffer.buffer(queue)?);
    let own = image.as_image()?.shape.kind == ImageKind::D1Buffer
        && image.parent().is_some_and(|parent| Arc::ptr_eq(parent, &buffer));
    ensure!(!own, InvalidMemObject, "the image is a view of this same buffer");
    let bytes = buffer.rect(Rect { origin: [offset, 0, 0], ..Rect::default() }, pixels.extent())?;
    Ok([pixels, bytes])
}

pub fn copy(
    queue: &Queue,
    [source, target]: [Handle<Memory>; 2],
    [from, to]: [Triple; 2],
    region: Triple,
) -> Result<Work> {
    let (source, from) = source.pixels(queue, from, region)?;
    let (target, to) = target.pixels(queue, to, region)?;
    let alike = source.as_image()?.format == target.as_image()?.format;
    ensure!(alike, ImageFormatMismatch, "a copy between images needs them to have one format");
    Work::copy(from, to)
}

pub fn fill(
    queue: &Queue,
    image: Handle<Memory>,
    color: In<u32>,
    origin: Triple,
    region: Triple,
) -> Result<Work> {
    let image = image.get_in(&queue.context)?;
    let count = if image.as_image()?.format.is_depth() { 1 } else { 4 };
    // SAFETY: the API requires one component for a depth image, and four for any other.
    let color = unsafe { color.padded(count, 0) };
    let Some(color) = color else { bail!(InvalidValue, "fill_color is NULL") };
    Work::fill_image(&image, color, origin.require("origin")?, region.require("region")?)
}

fn transfer(
    (image, pixels): (Arc<Memory>, Region),
    access: Access,
    pitches: Pitches,
    host: usize,
) -> Result<Work> {
    // SAFETY: the API obliges the application to keep the bytes until the command is complete.
    let host = unsafe { Region::host_rect(host, image.host_layout(pitches)?, pixels.extent()) }?;
    buffer::host_copy(&image, access, pixels, host)
}

entries!(
    fn clCreateImage(
        context: Handle<Context>,
        flags: u64,
        format: In<cl_image_format>,
        descriptor: In<cl_image_desc>,
        host: usize,
        _: ErrorCode,
    ) -> Result<Handle<Memory>> {
        create(
            context.get()?,
            Properties::NULL,
            flags,
            format,
            Description::read(descriptor)?,
            host,
        )
    }

    fn clCreateImageWithProperties(
        context: Handle<Context>,
        properties: Properties<u64>,
        flags: u64,
        format: In<cl_image_format>,
        descriptor: In<cl_image_desc>,
        host: usize,
        _: ErrorCode,
    ) -> Result<Handle<Memory>> {
        create(context.get()?, properties, flags, format, Description::read(descriptor)?, host)
    }

    fn clCreateImage2D(
        context: Handle<Context>,
        flags: u64,
        format: In<cl_image_format>,
        width: usize,
        height: usize,
        row: usize,
        host: usize,
        _: ErrorCode,
    ) -> Result<Handle<Memory>> {
        let shape = ImageShape { kind: ImageKind::D2, size: [width, height, 1] };
        create_without_descriptor(context, flags, format, shape, Pitches { row, slice: 0 }, host)
    }

    fn clCreateImage3D(
        context: Handle<Context>,
        flags: u64,
        format: In<cl_image_format>,
        width: usize,
        height: usize,
        depth: usize,
        row: usize,
        slice: usize,
        host: usize,
        _: ErrorCode,
    ) -> Result<Handle<Memory>> {
        context.get()?;
        ensure!(depth > 1, InvalidImageSize, "clCreateImage3D needs a depth of at least 2");
        let shape = ImageShape { kind: ImageKind::D3, size: [width, height, depth] };
        create_without_descriptor(context, flags, format, shape, Pitches { row, slice }, host)
    }

    fn clGetSupportedImageFormats(
        context: Handle<Context>,
        flags: u64,
        object_type: u32,
        formats: OutList<cl_image_format>,
    ) -> Result<()> {
        let read_write = context.get()?.devices.iter().any(|it| it.features().read_write_images);
        let both = flags & CL_MEM_KERNEL_READ_AND_WRITE != 0;
        let usage = memory::usage(flags & !CL_MEM_KERNEL_READ_AND_WRITE, Properties::NULL)?;
        let Some(kind) = kind_of(object_type) else {
            bail!(InvalidValue, "{object_type:#x} is not a type of image");
        };
        ensure!(formats.room() != Some(0), InvalidValue, "an array is given and num_entries is 0");
        let supported = Format::supported().filter(|&format| {
            supports_format(kind, format, usage.kernel.write) && (read_write || !both)
        });
        formats.put(supported.map(raw_format).collect::<Vec<_>>().into_iter());
        Ok(())
    }

    fn clGetImageInfo(memory: Handle<Memory>, name: u32, reply: Reply) -> Result<()> {
        use ImageKind::*;
        let memory = memory.get()?;
        let image = memory.as_image()?;
        let ImageShape { kind, size: [width, height, depth] } = image.shape;
        let only = |kinds: &[ImageKind], value| if kinds.contains(&kind) { value } else { 0 };
        match name {
            CL_IMAGE_FORMAT => reply.value(raw_format(image.format)),
            CL_IMAGE_ELEMENT_SIZE => reply.size(image.pixel_bytes()),
            CL_IMAGE_ROW_PITCH => reply.size(image.pitches.row),
            CL_IMAGE_SLICE_PITCH => reply.size(only(&[D1Array, D2Array, D3], image.pitches.slice)),
            CL_IMAGE_WIDTH => reply.size(width),
            CL_IMAGE_HEIGHT => reply.size(only(&[D2, D2Array, D3], height)),
            CL_IMAGE_DEPTH => reply.size(only(&[D3], depth)),
            CL_IMAGE_ARRAY_SIZE => reply.size(only(&[D1Array, D2Array], depth)),
            CL_IMAGE_BUFFER => {
                reply.value(memory.parent().map_or(Handle::NULL, |parent| Handle::of(&**parent)))
            }
            CL_IMAGE_NUM_MIP_LEVELS | CL_IMAGE_NUM_SAMPLES => reply.uint(0),
            _ => reply.unknown(name),
        }
    }

    fn clEnqueueReadImage(
        queue: Handle<Queue>,
        image: Handle<Memory>,
        blocking: u32,
        origin: Triple,
        region: Triple,
        row: usize,
        slice: usize,
        host: usize,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let pixels = image.pixels(&queue, origin, region)?;
        let work = transfer(pixels, Access::READ, Pitches { row, slice }, host)?;
        events.blocking(blocking).submit(queue, CL_COMMAND_READ_IMAGE, work)
    }

    fn clEnqueueWriteImage(
        queue: Handle<Queue>,
        image: Handle<Memory>,
        blocking: u32,
        origin: Triple,
        region: Triple,
        row: usize,
        slice: usize,
        host: usize,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let pixels = image.pixels(&queue, origin, region)?;
        let work = transfer(pixels, Access::WRITE, Pitches { row, slice }, host)?;
        events.blocking(blocking).submit(queue, CL_COMMAND_WRITE_IMAGE, work)
    }

    fn clEnqueueCopyImage(
        queue: Handle<Queue>,
        source: Handle<Memory>,
        target: Handle<Memory>,
        source_origin: Triple,
        target_origin: Triple,
        region: Triple,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let work = copy(&queue, [source, target], [source_origin, target_origin], region)?;
        events.submit(queue, CL_COMMAND_COPY_IMAGE, work)
    }

    fn clEnqueueCopyImageToBuffer(
        queue: Handle<Queue>,
        image: Handle<Memory>,
        buffer: Handle<Memory>,
        origin: Triple,
        region: Triple,
        offset: usize,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let [from, to] = with_buffer(&queue, image, origin, region, buffer, offset)?;
        events.submit(queue, CL_COMMAND_COPY_IMAGE_TO_BUFFER, Work::copy(from, to)?)
    }

    fn clEnqueueCopyBufferToImage(
        queue: Handle<Queue>,
        buffer: Handle<Memory>,
        image: Handle<Memory>,
        offset: usize,
        origin: Triple,
        region: Triple,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let [to, from] = with_buffer(&queue, image, origin, region, buffer, offset)?;
        events.submit(queue, CL_COMMAND_COPY_BUFFER_TO_IMAGE, Work::copy(from, to)?)
    }

    fn clEnqueueFillImage(
        queue: Handle<Queue>,
        image: Handle<Memory>,
        color: In<u32>,
        origin: Triple,
        region: Triple,
        events: Events,
    ) -> Result<()> {
        let queue = queue.get()?;
        let work = fill(&queue, image, color, origin, region)?;
        events.submit(queue, CL_COMMAND_FILL_IMAGE, work)
    }

    fn clEnqueueMapImage(
        queue: Handle<Queue>,
        image: Handle<Memory>,
        blocking: u32,
        flags: u64,
        origin: Triple,
        region: Triple,
        row_pitch: Out<usize>,
        slice_pitch: Out<usize>,
        events: Events,
        _: ErrorCode,
    ) -> Result<*mut c_void> {
        let queue = queue.get()?;
        let (memory, pixels) = image.pixels(&queue, origin, region)?;
        let Image { shape, pitches, .. } = *memory.as_image()?;
        ensure!(!row_pitch.is_null(), InvalidValue, "image_row_pitch is NULL");
        let missing = shape.has_slices() && slice_pitch.is_null();
        ensure!(!missing, InvalidValue, "image_slice_pitch is NULL, and the image has slices");
        row_pitch.put(pitches.row);
        slice_pitch.put(if shape.has_slices() { pitches.slice } else { 0 });
        memory::map(queue, CL_COMMAND_MAP_IMAGE, memory, pixels, flags, events.blocking(blocking))
    }
);
