//! Images of every kind, and samplers.

use crate::kit::*;

const RGBA8: (u32, u32) = (CL_RGBA, CL_UNSIGNED_INT8);

/// `size` is in the API's coordinates, with 1 where the kind has no such dimension.
pub fn describe(image_type: u32, [width, second, third]: [usize; 3]) -> cl_image_desc {
    cl_image_desc {
        image_type,
        image_width: width,
        image_height: second,
        image_depth: third,
        image_array_size: if image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY { second } else { third },
        image_row_pitch: 0,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: null_mut(),
    }
}

pub fn image(
    s: &Setup,
    flags: u64,
    format: (u32, u32),
    desc: &cl_image_desc,
    pixels: &[u32],
) -> Result<cl_mem, cl_int> {
    let format =
        cl_image_format { image_channel_order: format.0, image_channel_data_type: format.1 };
    let (copy, host) = match pixels {
        [] => (0, null_mut()),
        _ => (CL_MEM_COPY_HOST_PTR, pixels.as_ptr().cast_mut().cast()),
    };
    make!(clCreateImage(s.context, flags | copy, &format, desc, host))
}

pub fn formats(s: &Setup, flags: u64, kind: u32) -> Vec<(u32, u32)> {
    let (mut formats, mut count) = ([[0_u32; 2]; 256], 0);
    let room = formats.as_mut_ptr().cast();
    ok!(clGetSupportedImageFormats(s.context, flags, kind, 256, room, &mut count));
    formats[..count as usize].iter().map(|&format| format.into()).collect()
}

fn read(
    s: &Setup,
    image: cl_mem,
    origin: [usize; 3],
    region: [usize; 3],
) -> Result<Vec<u32>, cl_int> {
    let mut pixels = vec![0; region.iter().product()];
    let host = pixels.as_mut_ptr().cast();
    match cl!(clEnqueueReadImage(
        s.queue,
        image,
        1,
        origin.as_ptr(),
        region.as_ptr(),
        0,
        0,
        host,
        0,
        null(),
        null_mut()
    )) {
        CL_SUCCESS => Ok(pixels),
        code => Err(code),
    }
}

#[test]
fn every_kind_is_read_filled_copied_and_mapped() {
    let s = Setup::new();
    for (kind, size) in [
        (CL_MEM_OBJECT_IMAGE1D, [5, 1, 1]),
        (CL_MEM_OBJECT_IMAGE1D_ARRAY, [5, 4, 1]),
        (CL_MEM_OBJECT_IMAGE2D, [5, 4, 1]),
        (CL_MEM_OBJECT_IMAGE2D_ARRAY, [5, 4, 3]),
        (CL_MEM_OBJECT_IMAGE3D, [5, 4, 3]),
    ] {
        let mut want: Vec<u32> = (0..size.iter().product::<usize>() as u32).collect();
        let image = image(&s, 0, RGBA8, &describe(kind, size), &want).unwrap();
        let (last, one, zero) = (size.map(|side| side - 1), [1; 3], [0; 3]);
        assert_eq!(read(&s, image, last, one), Ok(vec![want.len() as u32 - 1]));
        assert_eq!(read(&s, image, last, [1, 2, 1]), Err(CL_INVALID_VALUE));

        let color = [1_u32, 2, 3, 999];
        ok!(clEnqueueFillImage(
            s.queue,
            image,
            color.as_ptr().cast(),
            last.as_ptr(),
            one.as_ptr(),
            0,
            null(),
            null_mut()
        ));
        ok!(clEnqueueCopyImage(
            s.queue,
            image,
            image,
            last.as_ptr(),
            zero.as_ptr(),
            one.as_ptr(),
            0,
            null(),
            null_mut()
        ));
        (want[0], *want.last_mut().unwrap()) = (0xFF03_0201, 0xFF03_0201);
        let buffer = s.buffer(&vec![0_u32; want.len()]);
        ok!(clEnqueueCopyImageToBuffer(
            s.queue,
            image,
            buffer,
            zero.as_ptr(),
            size.as_ptr(),
            0,
            0,
            null(),
            null_mut()
        ));
        assert_eq!(s.read::<u32>(buffer), want);

        let (mut row, mut slice) = (0, 0);
        make!(clEnqueueMapImage(
            s.queue,
            image,
            1,
            CL_MAP_READ,
            zero.as_ptr(),
            size.as_ptr(),
            &mut row,
            &mut slice,
            0,
            null(),
            null_mut()
        ))
        .unwrap();
        let layer =
            if kind == CL_MEM_OBJECT_IMAGE1D_ARRAY { 20 } else { 80 * usize::from(size[2] > 1) };
        assert_eq!((row, slice), (20, layer));
        assert_eq!(info!(u32, clGetMemObjectInfo(image, CL_MEM_TYPE)), kind);
    }
}

#[test]
fn a_view_of_a_buffer_has_its_bytes_at_the_given_pitch() {
    let s = Setup::new();
    let buffer = s.buffer(&[1_u32, 2, 0, 3, 4, 0]);
    let view = |height, image_row_pitch| {
        let desc = cl_image_desc {
            buffer,
            image_row_pitch,
            ..describe(CL_MEM_OBJECT_IMAGE2D, [2, height, 1])
        };
        image(&s, 0, RGBA8, &desc, &[])
    };
    assert_eq!(read(&s, view(2, 12).unwrap(), [0; 3], [2, 2, 1]), Ok(vec![1, 2, 3, 4]));
    assert_eq!(view(3, 12), Err(CL_INVALID_IMAGE_DESCRIPTOR));
    assert_eq!(view(2, 10), Err(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR));
    let desc = cl_image_desc { buffer, ..describe(CL_MEM_OBJECT_IMAGE1D_BUFFER, [6, 1, 1]) };
    let line = image(&s, 0, RGBA8, &desc, &[]).unwrap();
    assert_eq!(read(&s, line, [3, 0, 0], [2, 1, 1]), Ok(vec![3, 4]));
    assert_eq!(info!(cl_mem, clGetImageInfo(line, CL_IMAGE_BUFFER)), buffer);
}

#[test]
fn every_listed_format_can_be_made_and_others_are_refused() {
    let (s, kind) = (Setup::new(), CL_MEM_OBJECT_IMAGE2D);
    let formats = formats(&s, CL_MEM_READ_ONLY, kind);
    let make = |format, size| image(&s, CL_MEM_READ_ONLY, format, &describe(kind, size), &[]);
    for &format in &formats {
        make(format, [3, 3, 1]).unwrap();
    }
    assert!(
        formats.contains(&(CL_sRGBA, CL_UNORM_INT8)) && formats.contains(&(CL_DEPTH, CL_FLOAT))
    );
    assert_eq!(make((CL_BGRA, CL_FLOAT), [3, 3, 1]), Err(CL_IMAGE_FORMAT_NOT_SUPPORTED));
    assert_eq!(make((CL_FLOAT, CL_RGBA), [3, 3, 1]), Err(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR));
    assert_eq!(make(RGBA8, [1 << 40, 1, 1]), Err(CL_INVALID_IMAGE_SIZE));
}

#[test]
fn a_kernel_samples_an_image_whose_pitch_was_padded() {
    let s = Setup::new();
    let k = s.kernel(
        "kernel void k(read_only image2d_t in, sampler_t how, write_only image2d_t out) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            write_imageui(out, at, read_imageui(in, how, at + (int2)(1, 0)));
        }",
    );
    let desc = describe(CL_MEM_OBJECT_IMAGE2D, [2, 2, 1]);
    let padded = cl_image_desc { image_row_pitch: 12, ..desc };
    let input = image(&s, CL_MEM_READ_ONLY, RGBA8, &padded, &[1, 2, 9, 3, 4, 9]).unwrap();
    let output = image(&s, 0, RGBA8, &desc, &[]).unwrap();
    assert_eq!(try_arg(k, 2, input), CL_INVALID_ARG_VALUE);
    assert_eq!(try_arg(k, 0, s.buffer(&[0])), CL_INVALID_MEM_OBJECT);
    assert_eq!(try_arg(k, 1, input), CL_INVALID_SAMPLER);
    assert_eq!(cl!(clSetKernelArg(k, 0, 8, null())), CL_INVALID_MEM_OBJECT);
    assert_eq!(cl!(clSetKernelArg(k, 1, 8, null())), CL_INVALID_SAMPLER);
    arg(k, 0, input);
    arg(k, 2, output);
    for (mode, want) in [(CL_ADDRESS_CLAMP, [2, 0, 4, 0]), (CL_ADDRESS_CLAMP_TO_EDGE, [2, 2, 4, 4])]
    {
        let sampler = make!(clCreateSampler(s.context, CL_FALSE, mode, CL_FILTER_NEAREST)).unwrap();
        assert_eq!(info!(u32, clGetSamplerInfo(sampler, CL_SAMPLER_ADDRESSING_MODE)), mode);
        arg(k, 1, sampler);
        launch(s.queue, k, &[2, 2], &[]);
        assert_eq!(read(&s, output, [0; 3], [2, 2, 1]).unwrap(), want);
    }
}
