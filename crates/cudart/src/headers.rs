//! The headers that `weft cc` gives to clang.

use std::collections::BTreeSet;

macro_rules! files {
    ($($path:literal)*) => { &[$(($path, include_str!(concat!("../include/", $path)))),*] };
}

const FILES: &[(&str, &str)] = files! {
    "cooperative_groups.h" "cuComplex.h" "cuda_bf16.h" "cuda_fp16.h" "cuda_fp8.h" "cuda_runtime.h"
    "math_constants.h" "hip/hip_bf16.h" "hip/hip_complex.h" "hip/hip_runtime.h"
    "weft/api.h" "weft/arrays.h" "weft/atomics.h" "weft/compiler.h" "weft/device.h" "weft/graphs.h"
    "weft/intrinsics.h" "weft/keywords.h" "weft/library.h" "weft/maths.h" "weft/narrow.h"
    "weft/packed.h" "weft/special.h" "weft/textures.h" "weft/transfers.h"
    "weft/types.h" "weft/vectors.h" "weft/warp.h"
};

/// Each header, and other names under which programs include it.
const ALIASES: &[(&str, &str)] = &[
    (
        "cuda_runtime.h",
        "cuda.h cuda_runtime_api.h device_functions.h device_launch_parameters.h driver_types.h \
         vector_functions.h vector_types.h builtin_types.h cuda_profiler_api.h host_defines.h \
         device_atomic_functions.h math_functions.h channel_descriptor.h texture_types.h",
    ),
    ("cooperative_groups.h", "cooperative_groups/reduce.h cooperative_groups/scan.h"),
    ("hip/hip_runtime.h", "hip/hip_runtime_api.h hip/hip_vector_types.h hip/device_functions.h"),
    ("hip/hip_bf16.h", "hip/hip_bfloat16.h"),
    ("hip/hip_runtime.h cuda_fp16.h", "hip/hip_fp16.h"),
    ("hip/hip_runtime.h cooperative_groups.h", "hip/hip_cooperative_groups.h"),
];

/// The one that comes before every source file.
pub const FIRST: &str = "cuda_runtime.h";

/// The path and the text of every header.
pub fn all() -> Vec<(&'static str, String)> {
    let aliases = ALIASES.iter().flat_map(|(headers, names)| {
        let text: String =
            headers.split(' ').map(|header| format!("#include <{header}>\n")).collect();
        names.split_whitespace().map(move |name| (name, text.clone()))
    });
    let files = FILES.iter().map(|&(path, text)| (path, with_calls_named(text)));
    files.chain(aliases).chain([("hip/names.h", hip_names())]).collect()
}

/// Starts the body of each function of the API with `__WEFT_CALL`, which no macro could put there.
fn with_calls_named(text: &str) -> String {
    const FUNCTION: &str = "__WEFT_API ";
    let mut parts = text.split(FUNCTION);
    let head = parts.next().unwrap_or_default().to_owned();
    parts.fold(head, |done, part| match part.starts_with("static") {
        // This is the macro's own definition.
        true => done + FUNCTION + part,
        false => done + FUNCTION + &part.replacen(") {", ") { __WEFT_CALL", 1),
    })
}

/// HIP's name for most things is CUDA's with another prefix.
fn hip_names() -> String {
    let ours = FILES.iter().filter(|(path, _)| path.starts_with("weft/"));
    let words = ours.flat_map(|(_, text)| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let names = words.filter_map(|word| word.strip_prefix("cuda"));
    let names: BTreeSet<_> = names.filter(|rest| rest.starts_with(char::is_uppercase)).collect();
    let define = |rest: &str| {
        let own =
            rest.strip_prefix("DevAttr").map_or(rest.into(), |it| format!("DeviceAttribute{it}"));
        format!("#define hip{own} cuda{rest}\n")
    };
    names.into_iter().map(define).collect()
}
