// bfloat16: the upper half of a float.
#pragma once

#include "cuda_fp16.h"

__WEFT_BOTH unsigned short __weft_to_bfloat16(double x) { return __weft_narrow<7>(x); }
__WEFT_BOTH unsigned short __weft_to_bfloat16(float x) {
  const unsigned bits = __weft_bits<unsigned>(x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
__WEFT_BOTH float __weft_from_bfloat16(unsigned short bits) { return __weft_bits<float>((unsigned)bits << 16); }

// A term that is too small to change the double must still break a tie, so it is made larger.
__WEFT_BOTH double __weft_fma_bfloat16(double x, double y, double z) {
  const double product = x * y, sum = product + z;
  return sum != product || z == 0 ? sum : product * ((z < 0) == (product < 0) ? 1 + 1e-12 : 1 - 1e-12);
}

__WEFT_NARROW(__nv_bfloat16, __nv_bfloat162, bfloat16, bfloat162)
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
