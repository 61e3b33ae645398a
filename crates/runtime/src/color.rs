//! Turns the colour of an image fill into the bytes of one pixel, as `write_image` would.

use smallvec::SmallVec;
use weftcl_builtins::image::{Format, channel::*, order::*};

/// `color` is red, green, blue and alpha: floats or integers, as the channel type has it.
pub fn pixel(format: Format, color: [u32; 4]) -> SmallVec<[u8; 16]> {
    let packed = |green_bits: u32, other_bits: u32| {
        let field = |i: usize, bits| unorm(f32::from_bits(color[i]), bits);
        let red = field(0, other_bits) << (green_bits + other_bits);
        red | field(1, green_bits) << other_bits | field(2, other_bits)
    };
    let words: SmallVec<[u32; 4]> = match format.channel_type {
        UNORM_SHORT_565 => [packed(6, 5)].into_iter().collect(),
        UNORM_SHORT_555 => [packed(5, 5)].into_iter().collect(),
        UNORM_INT_101010 => [packed(10, 10)].into_iter().collect(),
        UNORM_INT_101010_2 => {
            [packed(10, 10) << 2 | unorm(f32::from_bits(color[3]), 2)].into_iter().collect()
        }
        _ => stored(format.channel_order).iter().map(|&i| channel(format, i, color[i])).collect(),
    };
    let word_bytes = format.texel_bytes() as usize / words.len();
    words.iter().flat_map(|word| word.to_le_bytes().into_iter().take(word_bytes)).collect()
}

/// Which components of a colour an order stores, first to last.
fn stored(order: u32) -> &'static [usize] {
    match order {
        R | RX | INTENSITY | LUMINANCE | DEPTH => &[0],
        A => &[3],
        RG | RGX => &[0, 1],
        SRGB => &[0, 1, 2],
        RA => &[0, 3],
        BGRA | SBGRA => &[2, 1, 0, 3],
        ARGB => &[3, 0, 1, 2],
        ABGR => &[3, 2, 1, 0],
        _ => &[0, 1, 2, 3],
    }
}

fn channel(format: Format, component: usize, bits: u32) -> u32 {
    let (float, signed) = (f32::from_bits(bits), bits as i32);
    let is_srgb = format.is_srgb() && component < 3;
    match format.channel_type {
        UNORM_INT8 if is_srgb => srgb(float),
        UNORM_INT8 => unorm(float, 8),
        UNORM_INT16 => unorm(float, 16),
        SNORM_INT8 => (float * 127.0).round_ties_even() as i8 as u32,
        SNORM_INT16 => (float * 32767.0).round_ties_even() as i16 as u32,
        SIGNED_INT8 => signed.clamp(i8::MIN.into(), i8::MAX.into()) as u32,
        SIGNED_INT16 => signed.clamp(i16::MIN.into(), i16::MAX.into()) as u32,
        UNSIGNED_INT8 => bits.min(u8::MAX.into()),
        UNSIGNED_INT16 => bits.min(u16::MAX.into()),
        HALF_FLOAT => half::f16::from_f32(float).to_bits().into(),
        _ => bits,
    }
}

fn unorm(value: f32, bits: u32) -> u32 {
    let most = (1 << bits) - 1;
    ((value * most as f32).round_ties_even() as u32).min(most)
}

/// The 8-bit sRGB code of a linear value: the number of thresholds between codes that it reaches.
/// Going this way round needs no `powf`, and so no maths library.
fn srgb(linear: f32) -> u32 {
    let linear = f64::from(linear);
    let reaches = |code: &u32| {
        let threshold = (f64::from(*code) - 0.5) / 255.0;
        if threshold <= 0.04045 {
            linear * 12.92 >= threshold
        } else {
            // The exponent 2.4 is 12/5.
            linear.powi(5) >= ((threshold + 0.055) / 1.055).powi(12)
        }
    };
    (1..=255).take_while(reaches).count() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(channel_order: u32, channel_type: u32, color: [f32; 4]) -> Vec<u8> {
        pixel(Format { channel_order, channel_type }, color.map(f32::to_bits)).to_vec()
    }

    #[test]
    fn channels_are_ordered_rounded_and_saturated() {
        assert_eq!(of(BGRA, UNORM_INT8, [2.0, 0.5, f32::NAN, -1.0]), [0, 128, 255, 0]);
        assert_eq!(of(RA, SNORM_INT8, [-1.0, 0.0, 0.0, 9.0]), [0x81, 0x7F]);
        assert_eq!(of(A, HALF_FLOAT, [0.0, 0.0, 0.0, 1.5]), [0x00, 0x3E]);
        assert_eq!(of(RGB, UNORM_SHORT_565, [1.0, 0.0, 1.0, 0.0]), [0x1F, 0xF8]);
        assert_eq!(of(RGB, UNORM_INT_101010, [0.0, 1.0, 0.0, 1.0]), [0x00, 0xFC, 0x0F, 0x00]);
        assert_eq!(of(RGBA, UNORM_INT_101010_2, [1.0, 0.0, 0.0, 0.6]), [0x02, 0x00, 0xC0, 0xFF]);
        assert_eq!(of(SRGB, UNORM_INT8, [1.0, 0.0, 0.5, 1.0]), [255, 0, 188]);
    }

    #[test]
    fn srgb_follows_the_transfer_function() {
        for step in 0..=1000 {
            let x = step as f32 / 1000.0;
            let curve = 1.055 * f64::from(x).powf(1.0 / 2.4) - 0.055;
            let want = if x <= 0.0031308 { 12.92 * f64::from(x) } else { curve };
            assert_eq!(srgb(x), (want * 255.0).round() as u32, "{x}");
        }
        assert_eq!(of(SRGBA, UNORM_INT8, [0.5, -1.0, 2.0, 0.5]), [188, 0, 255, 128]);
    }
}
