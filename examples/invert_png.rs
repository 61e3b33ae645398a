//! Inverts the colours of a PNG file, through images that the host fills and reads by mapping.

mod common;

use std::fs::File;
use std::ptr::null_mut;

use opencl3::command_queue::{CL_BLOCKING, CommandQueue};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::*;
use opencl3::types::{cl_image_desc, cl_image_format, cl_map_flags};

const SOURCE: &str = "
kernel void invert(read_only image2d_t from, write_only image2d_t to) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 pixel = read_imagef(from, at);
    write_imagef(to, at, (float4)(1 - pixel.xyz, pixel.w));
}";

fn main() -> common::Result {
    let [_, input, output] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: invert_png INPUT.png OUTPUT.png".into());
    };
    let (mut pixels, width, height) = read_rgba(input)?;
    let (context, program) = common::build(SOURCE)?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let kernel = Kernel::create(&program, "invert")?;

    let format =
        cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_UNORM_INT8 };
    let shape = cl_image_desc {
        image_type: CL_MEM_OBJECT_IMAGE2D,
        image_width: width,
        image_height: height,
        // SAFETY: zero is the default of every other field.
        ..unsafe { std::mem::zeroed() }
    };
    // SAFETY: both descriptions are valid, and there is no host pointer.
    let image = |flags| unsafe { Image::create(&context, flags, &format, &shape, null_mut()) };
    let (from, to) = (image(CL_MEM_READ_ONLY)?, image(CL_MEM_WRITE_ONLY)?);

    // Maps an image, and pairs each of its rows, which may be padded, with a row of `pixels`.
    let mut each_row = |image: &Image, flags: cl_map_flags, copy: fn(&mut [u8], &mut [u8])| {
        let (origin, region, mut pitch, mut start) = ([0; 3], [width, height, 1], 0, null_mut());
        // SAFETY: the map blocks, and gives `height` rows that are `pitch` bytes apart.
        unsafe {
            let (origin, region) = (origin.as_ptr(), region.as_ptr());
            queue.enqueue_map_image(
                image,
                CL_BLOCKING,
                flags,
                origin,
                region,
                &mut pitch,
                null_mut(),
                &mut start,
                &[],
            )?;
            for (y, row) in pixels.chunks_mut(4 * width).enumerate() {
                copy(
                    std::slice::from_raw_parts_mut(start.cast::<u8>().add(y * pitch), row.len()),
                    row,
                );
            }
            queue.enqueue_unmap_mem_object(image.get(), start, &[])?.wait()
        }
    };
    each_row(&from, CL_MAP_WRITE, |mapped, row| mapped.copy_from_slice(row))?;
    // SAFETY: the arguments are the two images that the kernel takes.
    unsafe {
        let mut launch = ExecuteKernel::new(&kernel);
        launch
            .set_arg(&from)
            .set_arg(&to)
            .set_global_work_sizes(&[width, height])
            .enqueue_nd_range(&queue)?;
    }
    each_row(&to, CL_MAP_READ, |mapped, row| row.copy_from_slice(mapped))?;

    let mut encoder = png::Encoder::new(File::create(output)?, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgba);
    encoder.write_header()?.write_image_data(&pixels)?;
    println!("inverted {width} × {height} pixels into {output}");
    Ok(())
}

fn read_rgba(path: &str) -> common::Result<(Vec<u8>, usize, usize)> {
    let mut decoder = png::Decoder::new(File::open(path)?);
    decoder.set_transformations(png::Transformations::ALPHA | png::Transformations::STRIP_16);
    let mut reader = decoder.read_info()?;
    let mut pixels = vec![0; reader.output_buffer_size()];
    let frame = reader.next_frame(&mut pixels)?;
    if frame.color_type == png::ColorType::GrayscaleAlpha {
        pixels = pixels.chunks(2).flat_map(|grey| [grey[0], grey[0], grey[0], grey[1]]).collect();
    }
    Ok((pixels, frame.width as usize, frame.height as usize))
}
