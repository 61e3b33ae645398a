//! Random kernels that sample images and call the maths library, which the compiler's fuzzer cannot
//! evaluate. Tuned code must give the bits that the simple form does, while the formats, samplers
//! and sizes that it was specialised on change from launch to launch.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use crate::images::{describe, formats, image};
use crate::kit::*;
use crate::maths::Random;
use crate::process::passes;

/// Each kind of image, the type of its coordinates, and how many of its sizes count.
const KINDS: [(u32, &str, &str, usize); 6] = [
    (CL_MEM_OBJECT_IMAGE2D, "image2d_t", "xy", 2),
    (CL_MEM_OBJECT_IMAGE2D, "image2d_t", "xy", 2),
    (CL_MEM_OBJECT_IMAGE1D, "image1d_t", "x", 1),
    (CL_MEM_OBJECT_IMAGE1D_ARRAY, "image1d_array_t", "xy", 2),
    (CL_MEM_OBJECT_IMAGE2D_ARRAY, "image2d_array_t", "xyzw", 3),
    (CL_MEM_OBJECT_IMAGE3D, "image3d_t", "xyzw", 3),
];

const UNARY: &str = "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh sinpi cospi exp \
    exp2 exp10 expm1 log log2 log10 log1p sqrt rsqrt cbrt erf erfc tgamma lgamma rint round floor";
const BINARY: &str = "pow powr atan2 hypot fmod remainder fdim fmin maxmag nextafter";
const FLOAT_ONLY: &str = "native_sin native_exp native_log native_rsqrt half_cos half_exp2";

/// What a statement may be under.
const AROUND: [&str; 5] =
    ["", "", "if (v.x > 0.3f)", "if (at.x % 5 < 3)", "for (int i = 0; i < at.x % 3; i++)"];

/// The suffix of the functions that read and write this format.
fn suffix((_, channel): (u32, u32)) -> &'static str {
    match channel {
        CL_SIGNED_INT8 | CL_SIGNED_INT16 | CL_SIGNED_INT32 => "i",
        CL_UNSIGNED_INT8 | CL_UNSIGNED_INT16 | CL_UNSIGNED_INT32 => "ui",
        _ => "f",
    }
}

struct Case {
    random: Random,
    kind: (u32, &'static str, &'static str, usize),
    suffix: &'static str,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut random = Random(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1);
        Self { kind: random.pick(&KINDS), suffix: random.pick(&["f", "f", "f", "i", "ui"]), random }
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        self.random.pick(&Vec::from_iter(words.split_whitespace()))
    }

    fn read(&mut self) -> String {
        let along = self.word("at at+i at*2-3 at.yxzw at/3 7-at at^i (int4)(i)");
        let (lanes, suffix) = (self.kind.2, self.suffix);
        let how = match self.random.below(4) {
            0 => format!("EDGE, ({along}).{lanes}"),
            1 => format!("BORDER, ({along}).{lanes}"),
            _ => {
                let (scale, shift) = (self.word("1.0f 0.37f -1.5f"), self.word("0.0f 0.5f -2.25f"));
                format!("how, ((convert_float4({along}) * {scale} + {shift}) * unit).{lanes}")
            }
        };
        format!("v = v.yzwx * 0.5f + convert_float4(read_image{suffix}(in, {how}));")
    }

    fn call(&mut self) -> String {
        let (ty, lane) = (self.word("float float double half"), self.word("x y z w"));
        let (scale, other) = (self.word("1 0.01f -3 1000 1e9f"), self.word("v.x v.w at.x 2.5f"));
        let x = format!("({ty})(v.{lane} * {scale})");
        let call = match self.random.below(5) {
            0 => format!("{}({x}, ({ty}){other})", self.word(BINARY)),
            1 if ty == "float" => format!("{}({x})", self.word(FLOAT_ONLY)),
            _ => format!("{}({x})", self.word(UNARY)),
        };
        // The bits of a NaN are free.
        format!("r = {call}; hash = rotate(hash, 5u) + (isnan(r) ? 1 : as_uint(r));")
    }

    fn source(&mut self) -> String {
        let mut body = String::new();
        for index in 0..2 + self.random.below(4) {
            let around = self.random.pick(&AROUND);
            let statement =
                if index == 0 || self.random.below(2) == 0 { self.read() } else { self.call() };
            body += &format!("{around} {{ {statement} }}\n");
        }
        let (kind, suffix) = (self.kind.1, self.suffix);
        let pixel = match suffix {
            "f" => "v",
            "i" => "convert_int4_sat(v)",
            _ => "convert_uint4_sat(v)",
        };
        format!(
            "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
            constant sampler_t EDGE = CLK_ADDRESS_CLAMP_TO_EDGE, BORDER = CLK_ADDRESS_CLAMP;
            kernel void k(read_only {kind} in, sampler_t how, float unit, write_only image2d_t out,
                          global uint *hashes) {{
                int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(0) / 4, 0);
                float4 v = convert_float4(at) / 16;
                uint hash = 0;
                int i = 1;
                float r;
                {body}
                v = select(v, (float4)0, isnan(v));
                write_image{suffix}(out, at.xy, {pixel});
                uint4 bits = as_uint4(v) * (uint4)(3, 5, 7, 11);
                hashes[at.y * get_global_size(0) + at.x] = hash + bits.x + bits.y + bits.z + bits.w;
            }}"
        )
    }

    fn format(&mut self, s: &Setup, flags: u64, kind: u32) -> (u32, u32) {
        let mut all = formats(s, flags, kind);
        all.retain(|&format| suffix(format) == self.suffix && format.0 != CL_DEPTH);
        self.random.pick(&all)
    }

    /// Sets a new image and sampler to read with.
    fn set_input(&mut self, s: &Setup, k: cl_kernel) {
        let sizes = [0, 1, 2].map(|axis| match axis < self.kind.3 {
            true => self.random.pick(&[2, 5, 16, 33]),
            false => 1,
        });
        let pixels = (0..4 * sizes.iter().product::<usize>()).map(|_| self.random.bits() as u32);
        let pixels = Vec::from_iter(pixels);
        let (format, desc) =
            (self.format(s, CL_MEM_READ_ONLY, self.kind.0), describe(self.kind.0, sizes));
        arg(k, 0, image(s, CL_MEM_READ_ONLY, format, &desc, &pixels).unwrap());

        let modes = [
            CL_ADDRESS_CLAMP,
            CL_ADDRESS_CLAMP_TO_EDGE,
            CL_ADDRESS_REPEAT,
            CL_ADDRESS_MIRRORED_REPEAT,
        ];
        let normalised = self.random.below(2) as usize;
        let mode = self.random.pick(&modes[..2 + 2 * normalised]);
        let is_linear = self.suffix == "f" && self.random.below(2) == 0;
        let filter = if is_linear { CL_FILTER_LINEAR } else { CL_FILTER_NEAREST };
        arg(k, 1, make!(clCreateSampler(s.context, normalised as u32, mode, filter)).unwrap());
        arg(k, 2, [1.0_f32, 0.07][normalised]);
    }

    /// Launches over a new output, and gives a hash of all that was written.
    fn launch(&mut self, s: &Setup, k: cl_kernel) -> u64 {
        let size = [self.random.pick(&[7, 32, 50]), self.random.pick(&[1, 8]), 1];
        let (kind, mut pixels) = (CL_MEM_OBJECT_IMAGE2D, vec![0_u32; 4 * size[0] * size[1]]);
        let format = self.format(s, CL_MEM_WRITE_ONLY, kind);
        let out = image(s, CL_MEM_WRITE_ONLY, format, &describe(kind, size), &pixels).unwrap();
        let hashes = s.buffer(&pixels);
        arg(k, 3, out);
        arg(k, 4, hashes);
        launch(s.queue, k, &size[..2], &[]);
        let (origin, host) = ([0; 3], pixels.as_mut_ptr().cast());
        let (origin, size) = (origin.as_ptr(), size.as_ptr());
        ok!(clEnqueueReadImage(s.queue, out, 1, origin, size, 0, 0, host, 0, null(), null_mut()));
        let mut hasher = DefaultHasher::new();
        (pixels, s.read::<u32>(hashes)).hash(&mut hasher);
        hasher.finish()
    }
}

/// Writes a line for each launch to standard error.
fn run(seeds: Range<u64>) {
    let s = Setup::new();
    for seed in seeds {
        let mut case = Case::new(seed);
        let k = s.kernel(&case.source());
        // Some kernels meet more combinations than the device will specialise on.
        for _ in 0..if seed % 16 == 15 { 12 } else { 2 } {
            case.set_input(&s, k);
            eprintln!("seed {seed} {}", case.launch(&s, k));
        }
        ok!(clReleaseKernel(k));
    }
}

fn compare(body: fn()) {
    let cache = ("WEFT_CACHE_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/api-cache"));
    let Some(simple) = passes(&[("WEFT_TIER", "simple")], body) else { return };
    let tuned = passes(&[("WEFT_TIER", "tuned"), cache], body).unwrap();
    let [simple, tuned] = [&simple, &tuned]
        .map(|log| Vec::from_iter(log.lines().filter_map(|it| it.strip_prefix("seed "))));
    assert!(!simple.is_empty() && simple.len() == tuned.len());
    if let Some((line, _)) = simple.iter().zip(&tuned).find(|(a, b)| a != b) {
        let seed = line.split(' ').next().unwrap().parse().unwrap();
        panic!("the tiers differ on seed {seed}:\n{}", Case::new(seed).source());
    }
}

#[test]
fn the_tiers_agree() {
    compare(|| run(0..6));
}

#[test]
#[ignore = "takes minutes"]
fn the_tiers_agree_at_length() {
    compare(|| run(6..1006));
}
