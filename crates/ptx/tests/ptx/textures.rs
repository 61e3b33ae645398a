//! Which instructions read an image. The API's tests compare what they compute with the CPU.

use weftcl_builtins::image::{Descriptor, Format, channel, order};
use weftcl_ptx::{Arg, Memory};

use crate::files::count;
use crate::{Loaded, build, range};

/// The loads, fetches and gathers with which the first rival of the favourite filters one place.
fn reads(channel_order: u32, addressing: &str, row_pitch: u64) -> [usize; 3] {
    let program = build(
        "kernel void k(read_only image2d_t in, global float4 *out, float2 at) {
            *out = read_imagef(in, CLK_NORMALIZED_COORDS_TRUE | CLK_FILTER_LINEAR | MODE, at);
        }",
        &format!("-DMODE=CLK_ADDRESS_{addressing}"),
    );
    let loaded = Loaded::new(&program, program.kernels().next().unwrap().0);
    let channel_type = channel::UNORM_INT8;
    let texel_bytes = Format { channel_order, channel_type }.texel_bytes();
    let format = Descriptor { channel_order, channel_type, texel_bytes, ..Descriptor::default() };
    let descriptor = &Descriptor { data: 512, row_pitch, width: 8, height: 8, ..format }.to_bytes();
    let [pixels, out] = [512, 1024].map(|address| Memory { address, size: Some(512) });
    let args =
        [Arg::Image { descriptor, pixels, texture: 0 }, Arg::Buffer(out), Arg::Bytes(&[0; 8])];
    let code =
        loaded.compile(&loaded.kernel.facts(&loaded.launch(range([1; 3], [1; 3]), &args)), 1);
    ["ld.global", "tex", "tld4"].map(|name| count(&code.text, name))
}

#[test]
fn one_channel_is_gathered_unless_it_wraps() {
    assert_eq!(reads(order::R, "CLAMP", 32), [0, 0, 1]);
    assert_eq!(reads(order::R, "REPEAT", 32), [0, 4, 0]);
    assert_eq!(reads(order::RGBA, "CLAMP", 32), [0, 4, 0]);
}

#[test]
fn misaligned_rows_are_loaded() {
    assert_eq!(reads(order::RGBA, "CLAMP", 48), [4, 0, 0]);
}
