//! Image reads and writes in every format, and sampling in every mode.

use half::f16;
use weftcl_builtins::image::{Descriptor, Format, channel::*, order::*, sampler::*};

use crate::harness::*;

/// An image with padding after each row and slice.
struct Image {
    bytes: Vec<u8>,
    descriptor: Descriptor,
}

impl Image {
    fn new(format: Format, [width, height, depth]: [u32; 3]) -> Self {
        let Format { channel_order, channel_type } = format;
        let texel_bytes = format.texel_bytes();
        let row_pitch = u64::from((width + 1) * texel_bytes);
        let slice_pitch = row_pitch * u64::from(height + 1);
        let mut bytes = vec![0; (slice_pitch * u64::from(depth)) as usize];
        let data = address(&mut bytes);
        let descriptor = Descriptor {
            data,
            row_pitch,
            slice_pitch,
            width,
            height,
            depth,
            channel_order,
            channel_type,
            texel_bytes,
        };
        Self { bytes, descriptor }
    }

    fn argument(&self) -> u64 {
        (&raw const self.descriptor) as u64
    }

    fn texel(&mut self, [x, y, z]: [u64; 3]) -> &mut [u8] {
        let Descriptor { row_pitch, slice_pitch, texel_bytes, .. } = self.descriptor;
        let start = x * u64::from(texel_bytes) + y * row_pitch + z * slice_pitch;
        &mut self.bytes[start as usize..][..texel_bytes as usize]
    }
}

/// Which stored channel gives red, green, blue and alpha; `Z` stands for zero, `U` for one.
fn arrangement(format: Format) -> &'static [u8; 4] {
    match format.channel_order {
        RGBA if format.channel_type == UNORM_INT_101010_2 => b"3210",
        SRGB | SRGBX => b"012U",
        R | RX | DEPTH => b"0ZZU",
        A => b"ZZZ0",
        RG | RGX => b"01ZU",
        RA => b"0ZZ1",
        RGB | RGBX => b"210U",
        BGRA | SBGRA => b"2103",
        ARGB => b"1230",
        ABGR => b"3210",
        INTENSITY => b"0000",
        LUMINANCE => b"000U",
        _ => b"0123",
    }
}

fn decode(format: Format, texel: &[u8]) -> [f64; 4] {
    let ty = format.channel_type;
    let widths: &[u32] = match ty {
        UNORM_SHORT_565 => &[5, 6, 5],
        UNORM_SHORT_555 => &[5; 3],
        UNORM_INT_101010 => &[10; 3],
        UNORM_INT_101010_2 => &[2, 10, 10, 10],
        UNORM_INT8 | SNORM_INT8 | SIGNED_INT8 | UNSIGNED_INT8 => &[8; 4],
        FLOAT | SIGNED_INT32 | UNSIGNED_INT32 => &[32; 4],
        _ => &[16; 4],
    };
    let whole = texel.iter().rev().fold(0u128, |whole, &byte| whole << 8 | u128::from(byte));
    let stored = |index: usize| {
        let (width, before) = (widths[index], widths[..index].iter().sum::<u32>());
        let ones = (1i64 << width) - 1;
        let unsigned = (whole >> before) as i64 & ones;
        let signed = unsigned << (64 - width) >> (64 - width);
        match ty {
            FLOAT => f32::from_bits(unsigned as u32).into(),
            HALF_FLOAT => f16::from_bits(unsigned as u16).to_f64(),
            SIGNED_INT8..=SIGNED_INT32 => signed as f64,
            UNSIGNED_INT8..=UNSIGNED_INT32 => unsigned as f64,
            SNORM_INT8 | SNORM_INT16 => (signed as f64 / (ones / 2) as f64).max(-1.0),
            _ => unsigned as f64 / ones as f64,
        }
    };
    let mut colour = arrangement(format).map(|source| match source {
        b'Z' => 0.0,
        b'U' => 1.0,
        digit => stored((digit - b'0').into()),
    });
    if format.is_srgb() {
        for c in &mut colour[..3] {
            *c = if *c <= 0.04045 { *c / 12.92 } else { ((*c + 0.055) / 1.055).powf(2.4) };
        }
    }
    colour
}

/// The index of the function that suits a format, among `f`, `i` and `ui`.
fn flavour(format: Format) -> usize {
    match format.channel_type {
        SIGNED_INT8..=SIGNED_INT32 => 1,
        UNSIGNED_INT8..=UNSIGNED_INT32 => 2,
        _ => 0,
    }
}

fn close(got: [f64; 4], expected: [f64; 4], tolerance: f64) -> bool {
    got.into_iter().zip(expected).all(|(got, expected)| {
        got == expected
            || (got - expected).abs() <= tolerance * expected.abs()
            || got.is_nan() && expected.is_nan()
    })
}

#[test]
fn every_format_is_read_with_its_border_and_written_back() {
    const WIDTH: u64 = 64;
    let kernels = ["f", "i", "ui"].map(|f| {
        Kernel::new(&format!(
            "kernel void k(read_only image2d_t in, write_only image2d_t copy, global double4 *out, int writes) {{
                const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
                int2 at = (int2)(get_global_id(0), 1);
                out[at.x] = convert_double4(read_image{f}(in, border, at));
                if (writes) write_image{f}(copy, at, read_image{f}(in, at));
            }}"
        ))
    });
    let mut next = random(4);
    for format in Format::supported() {
        let [mut image, mut copy] = [(); 2].map(|()| Image::new(format, [WIDTH as u32, 2, 1]));
        image.bytes.fill_with(|| next() as u8);
        for (x, byte) in [0, 0x7F, 0x80, 0xFF].into_iter().enumerate() {
            image.texel([x as u64, 1, 0]).fill(byte);
        }
        let mut out = [[0.0; 4]; WIDTH as usize + 1];
        let args =
            [image.argument(), copy.argument(), address(&mut out), format.is_writable().into()];
        kernels[flavour(format)].run(&args, out.len());

        let tolerance = if !format.is_writable() {
            1e-6
        } else if flavour(format) == 0 {
            1.2e-7
        } else {
            0.0
        };
        for x in 0..WIDTH {
            let (got, expected) = (out[x as usize], decode(format, image.texel([x, 1, 0])));
            assert!(close(got, expected, tolerance), "{format:x?}: {got:?} for {expected:?}");
            let written = decode(format, copy.texel([x, 1, 0]));
            assert!(
                !format.is_writable() || close(written, expected, 0.0),
                "{format:x?}: wrote {written:?}"
            );
        }
        let has_alpha = arrangement(format)[3] != b'U';
        assert_eq!(out[WIDTH as usize], [0.0, 0.0, 0.0, (!has_alpha).into()], "{format:x?}");
        assert!(
            copy.texel([WIDTH, 1, 0]).iter().all(|&byte| byte == 0),
            "{format:x?} wrote outside"
        );
    }
}

#[test]
fn writes_saturate() {
    let floats = "write_imagef(out, 0, (float4)(-7, 7, NAN, 0.5f))";
    for (channel_type, write, expected) in [
        (UNORM_INT8, floats, [0, 255, 0, 128]),
        (SNORM_INT8, floats, [128, 127, 0, 64]),
        (UNORM_INT8, "write_imageh(out, 0, (half4)(0, 1, 2, 0.25f))", [0, 255, 255, 64]),
        (SIGNED_INT8, "write_imagei(out, 0, (int4)(-300, 300, -1, 5))", [128, 127, 255, 5]),
        (UNSIGNED_INT8, "write_imageui(out, 0, (uint4)(256, -1, 255, 5))", [255, 255, 255, 5]),
    ] {
        let mut image = Image::new(Format { channel_order: RGBA, channel_type }, [1; 3]);
        Kernel::new(&format!("kernel void k(write_only image1d_t out) {{ {write}; }}"))
            .run(&[image.argument()], 1);
        assert_eq!(image.texel([0; 3]), expected, "{write}");
    }
}

/// The texels along one axis and their weights; `None` is the border.
fn taps(sampler: u32, at: f64, size: i64) -> Vec<(Option<u64>, f64)> {
    let u = if sampler & NORMALIZED_COORDS != 0 { at * size as f64 } else { at };
    let (first, share) = ((u - 0.5).floor() as i64, (u - 0.5).rem_euclid(1.0));
    let indices = match sampler & FILTER_LINEAR {
        0 => vec![(u.floor() as i64, 1.0)],
        _ => vec![(first, 1.0 - share), (first + 1, share)],
    };
    let resolve = |index: i64| match sampler & 0xE {
        ADDRESS_CLAMP => (0..size).contains(&index).then_some(index),
        ADDRESS_REPEAT => Some(index.rem_euclid(size)),
        ADDRESS_MIRRORED_REPEAT => {
            Some(index.rem_euclid(2 * size).min((!index).rem_euclid(2 * size)))
        }
        _ => Some(index.clamp(0, size - 1)),
    };
    indices.into_iter().map(|(index, weight)| (resolve(index).map(|i| i as u64), weight)).collect()
}

#[test]
fn every_sampler_on_every_kind() {
    let value = |[x, y, z]: [u64; 3]| (1 + x * x + 30 * y + 100 * z * (x + 1)) as f32;
    let normalized =
        [ADDRESS_CLAMP_TO_EDGE, ADDRESS_CLAMP, ADDRESS_REPEAT, ADDRESS_MIRRORED_REPEAT];
    let modes =
        normalized.map(|mode| mode | NORMALIZED_COORDS).into_iter().chain(normalized[..2].to_vec());
    let samplers: Vec<_> =
        modes.flat_map(|mode| [mode | FILTER_NEAREST, mode | FILTER_LINEAR]).collect();
    let mut next = random(5);
    // Exact in a float, and never on the edge between two texels.
    let places: Vec<_> =
        (0..60).map(|_| [(); 4].map(|()| ((next() % 512) | 1) as f32 / 64.0 - 2.0)).collect();

    for (kind, lanes, sizes, layered) in [
        ("1d", "x", [5, 1, 1], false),
        ("1d_array", "xz", [5, 1, 3], true),
        ("2d", "xy", [5, 4, 1], false),
        ("2d_array", "xyzw", [5, 4, 3], true),
        ("3d", "xyzw", [5, 4, 3], false),
    ] {
        let mut image = Image::new(Format { channel_order: R, channel_type: FLOAT }, sizes);
        let [width, height, depth] = sizes.map(u64::from);
        for index in 0..width * height * depth {
            let at = [index % width, index / width % height, index / width / height];
            image.texel(at).copy_from_slice(&value(at).to_le_bytes());
        }
        let source = |sampler: &str| {
            format!(
                "kernel void k(read_only image{kind}_t in, sampler_t given, global float4 *at, global float *out) {{
                    {sampler}
                    out[get_global_id(0)] = read_imagef(in, given, at[get_global_id(0)].{lanes}).x;
                }}"
            )
        };
        let general = Kernel::new(&source(""));
        for &sampler in &samplers {
            let constant = source(&format!("const sampler_t fixed = {sampler};"))
                .replace("in, given", "in, fixed");
            for kernel in [&general, &Kernel::new(&constant)] {
                let mut out = vec![0f32; places.len()];
                kernel.run(
                    &[image.argument(), sampler.into(), places.as_ptr() as u64, address(&mut out)],
                    places.len(),
                );
                for (place, got) in places.iter().zip(out) {
                    let [xs, ys, zs] =
                        [0, 1, 2].map(|axis| match (f64::from(place[axis]), sizes[axis]) {
                            (_, 1) => vec![(Some(0), 1.0)],
                            (at, _) if layered && axis == 2 => {
                                taps(ADDRESS_CLAMP_TO_EDGE, at.round_ties_even(), 3)
                            }
                            (at, size) => taps(sampler, at, size.into()),
                        });
                    let corners = xs.iter().flat_map(|x| ys.iter().map(move |y| (x, y)));
                    let corners = corners.flat_map(|(x, y)| zs.iter().map(move |z| (x, y, z)));
                    let terms = corners.filter_map(|(x, y, z)| {
                        Some(x.1 * y.1 * z.1 * f64::from(value([x.0?, y.0?, z.0?])))
                    });
                    let expected: f64 = terms.sum();
                    assert!(
                        (f64::from(got) - expected).abs() < 1e-3,
                        "{kind} {sampler:#x} {place:?}: {got} for {expected}"
                    );
                }
            }
        }
    }
}

#[test]
fn queries_and_depth_images() {
    let mut image =
        Image::new(Format { channel_order: DEPTH, channel_type: UNORM_INT16 }, [5, 4, 3]);
    let kernel = Kernel::new(
        "kernel void k(write_only image2d_array_depth_t w, read_only image2d_array_depth_t r, global int8 *out) {
            write_imagef(w, (int4)(4, 3, 2, 0), 1.0f);
            *out = (int8)(get_image_dim(r), get_image_width(w), get_image_height(w), (int)get_image_array_size(r),
                get_image_channel_order(r) == CLK_DEPTH, get_image_channel_data_type(r) == CLK_UNORM_INT16,
                (int)read_imagef(r, (int4)(4, 3, 9, 0)));
        }",
    );
    let mut out = [0; 8];
    kernel.run(&[image.argument(), image.argument(), address(&mut out)], 1);
    assert_eq!(out, [5, 4, 5, 4, 3, 1, 1, 1]);
    assert_eq!(image.texel([4, 3, 2]), [255, 255]);
}

#[test]
fn the_descriptor_is_laid_out_as_its_bytes_say() {
    let descriptor =
        Image::new(Format { channel_order: BGRA, channel_type: UNORM_INT8 }, [5, 4, 3]).descriptor;
    // SAFETY: the descriptor is plain integers without padding.
    let raw: [u8; Descriptor::SIZE] = unsafe { std::mem::transmute(descriptor) };
    assert_eq!(descriptor.to_bytes(), raw);
    assert_eq!(raw[Descriptor::FORMAT_BYTES], [BGRA, UNORM_INT8, 4].map(u32::to_le_bytes).concat());
}
