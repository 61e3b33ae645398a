//! The functions that a code generator may call where the processor has no instruction.

use half::f16;

macro_rules! float_functions {
    ($name:expr; $($single:literal $double:literal => $method:ident($($more:ident),*),)*) => {
        match $name {
            $($single => {
                extern "C" fn call(x: f32 $(, $more: f32)*) -> f32 { x.$method($($more),*) }
                Some(call as *const ())
            }
            $double => {
                extern "C" fn call(x: f64 $(, $more: f64)*) -> f64 { x.$method($($more),*) }
                Some(call as *const ())
            })*
            _ => None,
        }
    };
}

/// The address of the function with this C name.
pub fn address(name: &str) -> Option<u64> {
    let function = match name {
        "memcpy" => libc::memcpy as *const (),
        "memmove" => libc::memmove as _,
        "memset" => libc::memset as _,
        "memcmp" | "bcmp" => libc::memcmp as _,
        "__gnu_h2f_ieee" => half_to_float as _,
        "__gnu_f2h_ieee" => float_to_half as _,
        "__extendhfsf2" => extend_half as _,
        "__truncsfhf2" => truncate_to_half as _,
        _ => float_functions! { name;
            "ceilf" "ceil" => ceil(),
            "floorf" "floor" => floor(),
            "fmaf" "fma" => mul_add(y, z),
            "fmaxf" "fmax" => max(y),
            "fminf" "fmin" => min(y),
            "nearbyintf" "nearbyint" => round_ties_even(),
            "rintf" "rint" => round_ties_even(),
            "roundevenf" "roundeven" => round_ties_even(),
            "roundf" "round" => round(),
            "sqrtf" "sqrt" => sqrt(),
            "truncf" "trunc" => trunc(),
        }?,
    };
    Some(function as u64)
}

/// Takes the half in the low bits.
pub extern "C" fn half_to_float(bits: u32) -> f32 {
    f16::from_bits(bits as u16).to_f32()
}

pub extern "C" fn float_to_half(value: f32) -> u32 {
    f16::from_f32(value).to_bits().into()
}

/// C passes a `_Float16` in the low bits of the register that would hold a `float`.
extern "C" fn extend_half(half: f32) -> f32 {
    half_to_float(half.to_bits())
}

extern "C" fn truncate_to_half(value: f32) -> f32 {
    f32::from_bits(float_to_half(value))
}
