// IEEE half precision.
#pragma once

#include "weft/narrow.h"

#ifdef __WEFT_ON_DEVICE
#define __WEFT_HALF_CONVERSION(To, to, name, instruction, From, from)                              \
  __WEFT_BOTH To name(From x) { To result; asm(instruction " %0, %1;" : "=" #to(result) : #from(x)); return result; }
__WEFT_HALF_CONVERSION(unsigned short, h, __weft_to_half, "cvt.rn.f16.f32", float, f)
__WEFT_HALF_CONVERSION(unsigned short, h, __weft_to_half, "cvt.rn.f16.f64", double, d)
__WEFT_HALF_CONVERSION(float, f, __weft_from_half, "cvt.f32.f16", unsigned short, h)
#else
__WEFT_BOTH unsigned short __weft_to_half(double x) { return __weft_narrow<10>(x); }
__WEFT_BOTH float __weft_from_half(unsigned short bits) {
  const unsigned moved = (bits & 0x8000u) << 16 | (bits & 0x7fff) << 13;
  const bool finite = (bits & 0x7c00) != 0x7c00;
  return finite ? __weft_bits<float>(moved) * __weft_bits<float>(239 << 23) : __weft_bits<float>(moved | 255 << 23);
}
#endif

// A double holds the product, and rounds the sum harmlessly.
__WEFT_BOTH double __weft_fma_half(double x, double y, double z) { return x * y + z; }

__WEFT_NARROW(__half, __half2, half, half2)
typedef __half half;
typedef __half2 half2;
