// The functions of CUDA's maths library that OpenCL lacks. All are computed as doubles.
#pragma once

#define __WEFT_SPECIAL static __device__ inline __attribute__((nodebug)) double
#define __WEFT_PI 3.14159265358979323846

// exp(x * x) * erfc(x). For large arguments, a continued fraction converges at once.
__WEFT_SPECIAL __weft_erfcx(double x) {
  if (x > 8) {
    double tail = x;
    for (int k = 16; k > 0; k--) tail = x + 0.5 * k / tail;
    return 1 / (sqrt(__WEFT_PI) * tail);
  }
  const double square = x * x;
  return x < -27 ? __builtin_inf() : exp(square) * (1 + fma(x, x, -square)) * erfc(x);
}

// The x >= 0 whose erf is `near` and whose erfc is `far`. Only the lesser of the two need be exact.
__WEFT_SPECIAL __weft_invert_erf(double near, double far) {
  if (!(far > 0)) return far == 0 ? __builtin_inf() : __builtin_nan("");
  const double logarithm = log(far);
  double x = near < 0.5 ? near : sqrt(-logarithm);
  // Newton's method. In the tail it works on log(erfc(x)), which is nearly a parabola.
#pragma nounroll
  for (int step = 0; step < 5; step++) {
    if (near < 0.5) {
      x -= (erf(x) - near) * exp(x * x) * (sqrt(__WEFT_PI) / 2);
    } else {
      const double scaled = __weft_erfcx(x);
      x += (fma(-x, x, -logarithm) + log(scaled)) * scaled * (sqrt(__WEFT_PI) / 2);
    }
  }
  return x;
}
__WEFT_SPECIAL __weft_erfinv(double y) { return copysign(__weft_invert_erf(fabs(y), 1 - fabs(y)), y); }
__WEFT_SPECIAL __weft_erfcinv(double y) { return copysign(__weft_invert_erf(fabs(1 - y), y < 1 ? y : 2 - y), 1 - y); }

// J or Y of order 0 or 1, for x >= 0. Small arguments take Miller's recurrence, with Neumann's series
// for Y, and large ones Hankel's expansion. Near a zero, only the absolute error is small.
__WEFT_SPECIAL __weft_bessel(bool second_kind, int order, double x) {
  if (x > 20) {
    if (__builtin_isinf(x)) return 0;
    double p = 0, q = 0, term = 1;
    for (int k = 0; k < 36; k++) {
      (k % 2 ? q : p) += k & 2 ? -term : term;
      term *= (4 * order - (2 * k + 1) * (2 * k + 1)) / (8 * (k + 1) * x);
    }
    const double s = order ? -cos(x) : sin(x), c = order ? sin(x) : cos(x);
    return (second_kind ? p * (s - c) + q * (c + s) : p * (c + s) - q * (s - c)) / sqrt(__WEFT_PI * x);
  }
  const double logarithm = log(x) + (0.57721566490153286061 - 0.69314718055994530942);
  if (x < 1e-9) return !second_kind ? (order ? x / 2 : 1) : (order ? -1 / x : logarithm) * (2 / __WEFT_PI);
  // J of the orders 2k and 2k + 1, all scaled alike.
  double even = 1e-280, odd = 0, total = 0, series = 0;
  for (int k = 12 + (int)x; k > 0; k--) {
    const double below = 4 * k / x * even - odd;
    total += 2 * even, series += (k % 2 ? -1.0 : 1.0) / k * (order ? below - odd : -2 * even);
    odd = below, even = (4 * k - 2) / x * odd - even;
  }
  total += even;
  const double own = order ? odd : even;
  return second_kind ? (logarithm * own + series - (order ? even / x : 0)) / total * (2 / __WEFT_PI) : own / total;
}

// Higher orders, by the recurrence. For J it is stable only up to the order x.
__WEFT_SPECIAL __weft_climb(bool second_kind, int order, double x) {
  double lower = order > 1 ? __weft_bessel(second_kind, 0, x) : 0, value = __weft_bessel(second_kind, order > 0, x);
  for (int k = 1; k < order && !__builtin_isinf(value); k++) {
    const double next = 2 * k / x * value - lower;
    lower = value, value = next;
  }
  return value;
}
__WEFT_SPECIAL __weft_yn(int order, double x) {
  if (order < 0 || !(x > 0)) return order >= 0 && x == 0 ? -__builtin_inf() : __builtin_nan("");
  return __weft_climb(true, order, x);
}
__WEFT_SPECIAL __weft_jn(int order, double signed_x) {
  const double x = fabs(signed_x);
  if (order < 0 || x != x) return __builtin_nan("");
  const int reach = order <= 1 || order <= x ? order : (int)x;
  double value = __weft_climb(false, reach, x), ratio = 0;
  // Downwards, it gives the ratio of each order to the one before.
  for (int k = order + 20 + (int)sqrt(40.0 * order); reach < order && k > reach; k--) {
    ratio = x / (2 * k - x * ratio);
    if (k <= order) value *= ratio;
  }
  return order % 2 && __builtin_signbit(signed_x) ? -value : value;
}

// The modified function of order 0 or 1: its power series, or its expansion for large arguments.
__WEFT_SPECIAL __weft_modified(int order, double signed_x) {
  const double x = fabs(signed_x);
  double sum = 0, term = order && x <= 25 ? x / 2 : 1;
  for (int k = 1; k <= 50; k++)
    sum += term, term *= x > 25 ? ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * x) : x * x / (4 * k * (k + order));
  if (x > 25) sum = x > 720 ? __builtin_inf() : sum / sqrt(2 * __WEFT_PI * x) * exp(x / 2) * exp(x / 2);
  return order ? copysign(sum, signed_x) : sum;
}

#define __WEFT_IN_DOUBLE(name, value)                                                              \
  __WEFT_DEVICE double name(double x) { return value; }                                            \
  __WEFT_DEVICE float name##f(float x) { return value; }
__WEFT_IN_DOUBLE(erfcx, __weft_erfcx(x)) __WEFT_IN_DOUBLE(erfinv, __weft_erfinv(x)) __WEFT_IN_DOUBLE(erfcinv, __weft_erfcinv(x))
__WEFT_IN_DOUBLE(normcdfinv, -1.41421356237309504880 * __weft_erfcinv(2.0 * x))
__WEFT_IN_DOUBLE(j0, __weft_jn(0, x)) __WEFT_IN_DOUBLE(j1, __weft_jn(1, x))
__WEFT_IN_DOUBLE(y0, __weft_yn(0, x)) __WEFT_IN_DOUBLE(y1, __weft_yn(1, x))
__WEFT_IN_DOUBLE(cyl_bessel_i0, __weft_modified(0, x)) __WEFT_IN_DOUBLE(cyl_bessel_i1, __weft_modified(1, x))
__WEFT_DEVICE double jn(int order, double x) { return __weft_jn(order, x); }
__WEFT_DEVICE float jnf(int order, float x) { return __weft_jn(order, x); }
__WEFT_DEVICE double yn(int order, double x) { return __weft_yn(order, x); }
__WEFT_DEVICE float ynf(int order, float x) { return __weft_yn(order, x); }
