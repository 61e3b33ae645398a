//! Code that reads images through textures must give the CPU's bits. A real GPU gets every format,
//! with every value of its 8- and 16-bit channels, and the stand-in a sample.

use super::{gpu, is_real, with_gpu};
use crate::kit::*;

/// Each work-item reads its own texel, and around one place with each kind of sampler.
const SOURCE: &str = "
    #define WITH(flags) CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_##flags
    #define FOLD(flags) CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_##flags
    constant float far[8] = {-INFINITY, -1e30f, -3e9f, -7e4f, 16777216, 3e9f, INFINITY, NAN};
    kernel void k(read_only image2d_t in, global uint4 *out) {
        int2 own = (int2)(get_global_id(0), get_global_id(1)), size = get_image_dim(in);
        int n = own.y * size.x + own.x;
        float2 near = convert_float2(own) * 1.37f - 2.6f;
        float2 at = (float2)(n % 29 ? near.x : far[n % 8], n % 31 ? near.y : far[n % 8]);
        out += 6 * n;
        out[0] = as_uint4(READ(in, own));
        out[1] = as_uint4(READ(in, WITH(CLAMP) | CLK_FILTER_NEAREST, at));
        out[2] = as_uint4(READ(in, WITH(CLAMP_TO_EDGE) | FILTER, at));
        out[3] = as_uint4(READ(in, WITH(CLAMP) | FILTER, convert_float2(own) + 0.75f));
        out[4] = as_uint4(READ(in, FOLD(REPEAT) | FILTER, near / size.x));
        out[5] = as_uint4(READ(in, FOLD(MIRRORED_REPEAT) | FILTER, near / size.x));
    }";

const SAMPLE: &[(u32, u32)] = &[
    (CL_R, CL_UNORM_INT8),
    (CL_BGRA, CL_UNORM_INT8),
    (CL_A, CL_SNORM_INT16),
    (CL_RG, CL_HALF_FLOAT),
    (CL_LUMINANCE, CL_FLOAT),
    (CL_RGBA, CL_SIGNED_INT8),
];

fn formats(s: &Setup) -> Vec<(u32, u32)> {
    let mut all = crate::images::formats(s, CL_MEM_READ_ONLY, CL_MEM_OBJECT_IMAGE2D);
    all.retain(|format| format.0 != CL_DEPTH);
    all
}

fn kernel(s: &Setup, kind: u32) -> cl_kernel {
    let options = match kind {
        CL_SIGNED_INT8..=CL_SIGNED_INT32 => c"-DREAD=read_imagei -DFILTER=CLK_FILTER_NEAREST",
        CL_UNSIGNED_INT8..=CL_UNSIGNED_INT32 => c"-DREAD=read_imageui -DFILTER=CLK_FILTER_NEAREST",
        _ => c"-DREAD=read_imagef -DFILTER=CLK_FILTER_LINEAR",
    };
    s.kernel_with(SOURCE, options)
}

/// The kernel's results on a new image, with one NaN for all.
fn results(s: &Setup, k: cl_kernel, (order, kind): (u32, u32), size: [usize; 2]) -> Vec<u32> {
    let ([width, height], none) = (size, null_mut());
    let mut format = cl_image_format { image_channel_order: order, image_channel_data_type: kind };
    let image =
        make!(clCreateImage2D(s.context, CL_MEM_READ_ONLY, &mut format, width, height, 0, none));
    let image = image.unwrap();
    // Each half of a texel, and so each byte, counts through all its values.
    let texel =
        |n: usize| (0..8).flat_map(move |half| ((n * 0x9E37 + half * 771) as u16).to_le_bytes());
    let bytes = info!(usize, clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE));
    let pixels = Vec::from_iter((0..width * height).flat_map(|n| texel(n).take(bytes)));
    let (origin, region, from) = ([0; 3], [width, height, 1], pixels.as_ptr().cast());
    let (origin, region) = (origin.as_ptr(), region.as_ptr());
    ok!(clEnqueueWriteImage(s.queue, image, 1, origin, region, 0, 0, from, 0, null(), none.cast()));
    let out = s.buffer(&vec![[0_u32; 24]; width * height]);
    arg(k, 0, image);
    arg(k, 1, out);
    ok!(clReleaseEvent(launch(s.queue, k, &size, &[])));
    let is_float = !(CL_SIGNED_INT8..=CL_UNSIGNED_INT32).contains(&kind);
    let tidy = |bits| if is_float && f32::from_bits(bits).is_nan() { !0 } else { bits };
    let all = s.read::<u32>(out).into_iter().map(tidy).collect();
    [image, out].into_iter().for_each(|memory| ok!(clReleaseMemObject(memory)));
    all
}

fn compare(format: (u32, u32), sizes: &[[usize; 2]]) {
    let devices = [Setup::on(CL_DEVICE_TYPE_CPU), gpu()].map(|s| (kernel(&s, format.1), s));
    for &size in sizes {
        let [want, got] = devices.each_ref().map(|(k, s)| results(s, *k, format, size));
        if let Some(at) = want.iter().zip(&got).position(|(want, got)| want != got) {
            let (item, read) = (at / 24, at % 24 / 4);
            panic!(
                "{format:x?}, work-item {item}, read {read}: {:#x} for {:#x}",
                got[at], want[at]
            );
        }
    }
}

fn with_textures(body: fn()) -> Option<String> {
    with_gpu(&[(weftcl_settings::internal::GPU_CHOICE, "1"), ("WEFT_LOG", "1")], body)
}

#[test]
fn textures_give_the_bits_of_the_cpu() {
    let log = with_textures(|| {
        if !is_real() {
            return SAMPLE.iter().for_each(|&format| compare(format, &[[32, 8]]));
        }
        std::thread::scope(|scope| {
            for share in formats(&gpu()).chunks(8).map(<[_]>::to_vec) {
                scope
                    .spawn(move || share.iter().for_each(|&format| compare(format, &[[256, 256]])));
            }
        });
    });
    assert!(
        log.as_ref().is_none_or(|log| log.matches("textures,").count() >= SAMPLE.len()),
        "{log:?}"
    );
}

/// Each image takes the memory of the last, and the rows of the second are not aligned.
#[test]
fn a_texture_serves_only_its_own_image() {
    let log = with_textures(|| compare((CL_R, CL_UNSIGNED_INT16), &[[16, 4], [15, 4], [32, 2]]));
    assert!(log.as_ref().is_none_or(|log| log.matches("textures,").count() == 2), "{log:?}");
}
