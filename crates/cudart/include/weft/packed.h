// Integer arithmetic on the two halves or the four bytes of a word, and on three operands at once.
#pragma once

// `value` speaks of x, y and z, the parts of a, b and c, which are widened so that it cannot overflow.
#define __WEFT_PARTWISE(T, value)                                                                  \
  const unsigned mask = ~0u >> (32 - 8 * sizeof(T));                                               \
  const long long most = mask >> ((T)-1 < 0), least = (T)-1 < 0 ? ~most : 0;                       \
  unsigned result = 0;                                                                             \
  for (unsigned shift = 0; shift < 32; shift += 8 * sizeof(T)) {                                   \
    const long long x = (T)(a >> shift), y = (T)(b >> shift), z = (T)(c >> shift);                 \
    (void)y, (void)z, (void)least, result |= ((unsigned)(value) & mask) << shift;                  \
  }                                                                                                \
  return result;
#define __WEFT_PACKED1(name, T, value) __WEFT_DEVICE unsigned name(unsigned a) { const unsigned b = 0, c = 0; __WEFT_PARTWISE(T, value) }
#define __WEFT_PACKED2(name, T, value) __WEFT_DEVICE unsigned name(unsigned a, unsigned b) { const unsigned c = 0; __WEFT_PARTWISE(T, value) }
#define __WEFT_PACKED3(R, name, T, value) __WEFT_DEVICE R name(unsigned a, unsigned b, unsigned c) { __WEFT_PARTWISE(T, value) }
#define __WEFT_SATURATED(value) llmin(llmax(value, least), most)

#define __WEFT_PACKED_TEST(name, T, op) __WEFT_PACKED2(__vcmp##name, T, -(x op y)) __WEFT_PACKED2(__vset##name, T, x op y)
#define __WEFT_PACKED_BY_SIGN(s, n, T)                                                             \
  __WEFT_PACKED_TEST(ge##s##n, T, >=) __WEFT_PACKED_TEST(gt##s##n, T, >)                           \
  __WEFT_PACKED_TEST(le##s##n, T, <=) __WEFT_PACKED_TEST(lt##s##n, T, <)                           \
  __WEFT_PACKED2(__vmax##s##n, T, llmax(x, y)) __WEFT_PACKED2(__vmin##s##n, T, llmin(x, y))        \
  __WEFT_PACKED2(__vabsdiff##s##n, T, llabs(x - y)) __WEFT_PACKED2(__vavg##s##n, T, (x + y + (x + y >= 0)) >> 1) \
  __WEFT_DEVICE unsigned __vsad##s##n(unsigned a, unsigned b) {                                    \
    const unsigned parts = __vabsdiff##s##n(a, b);                                                 \
    return n == 4 ? __dp4a(parts, 0x01010101u, 0u) : (parts >> 16) + (parts & 0xffff);             \
  }
#define __WEFT_PACKED(n, S, U)                                                                     \
  __WEFT_PACKED_BY_SIGN(s, n, S) __WEFT_PACKED_BY_SIGN(u, n, U)                                    \
  __WEFT_PACKED_TEST(eq##n, U, ==) __WEFT_PACKED_TEST(ne##n, U, !=)                                \
  __WEFT_PACKED2(__vadd##n, U, x + y) __WEFT_PACKED2(__vsub##n, U, x - y) __WEFT_PACKED2(__vhaddu##n, U, (x + y) >> 1) \
  __WEFT_PACKED2(__vaddss##n, S, __WEFT_SATURATED(x + y)) __WEFT_PACKED2(__vaddus##n, U, __WEFT_SATURATED(x + y)) \
  __WEFT_PACKED2(__vsubss##n, S, __WEFT_SATURATED(x - y)) __WEFT_PACKED2(__vsubus##n, U, __WEFT_SATURATED(x - y)) \
  __WEFT_PACKED1(__vabs##n, S, llabs(x)) __WEFT_PACKED1(__vabsss##n, S, __WEFT_SATURATED(llabs(x))) \
  __WEFT_PACKED1(__vneg##n, S, -x) __WEFT_PACKED1(__vnegss##n, S, __WEFT_SATURATED(-x))
__WEFT_PACKED(2, short, unsigned short)
__WEFT_PACKED(4, signed char, unsigned char)

#define __WEFT_EXTREME_OF_THREE(f, R, type, T, floor)                                              \
  __WEFT_PACKED3(R, __vi##f##3_##type, T, llmax(ll##f(ll##f(x, y), z), floor))                     \
  __WEFT_PACKED3(R, __viadd##f##_##type, T, llmax(ll##f((T)(x + y), z), floor))
#define __WEFT_EXTREME_HALVES(f, op, s, T)                                                         \
  __WEFT_DEVICE unsigned __vib##f##_##s##16x2(unsigned a, unsigned b, bool *high, bool *low) {     \
    return *high = (T)(a >> 16) op (T)(b >> 16), *low = (T)a op (T)b, __v##f##s##2(a, b);          \
  }
#define __WEFT_PACKED_EXTREMES(f, op)                                                              \
  __WEFT_EXTREME_OF_THREE(f, int, s32, int, least) __WEFT_EXTREME_OF_THREE(f, int, s32_relu, int, 0) \
  __WEFT_EXTREME_OF_THREE(f, unsigned, s16x2, short, least) __WEFT_EXTREME_OF_THREE(f, unsigned, s16x2_relu, short, 0) \
  __WEFT_EXTREME_OF_THREE(f, unsigned, u32, unsigned, least) __WEFT_EXTREME_OF_THREE(f, unsigned, u16x2, unsigned short, least) \
  __WEFT_DEVICE int __vi##f##_s32_relu(int a, int b) { return __vi##f##3_s32_relu(a, b, b); }      \
  __WEFT_DEVICE unsigned __vi##f##_s16x2_relu(unsigned a, unsigned b) { return __vi##f##3_s16x2_relu(a, b, b); } \
  __WEFT_DEVICE int __vib##f##_s32(int a, int b, bool *first) { return *first = a op b, f(a, b); } \
  __WEFT_DEVICE unsigned __vib##f##_u32(unsigned a, unsigned b, bool *first) { return *first = a op b, f(a, b); } \
  __WEFT_EXTREME_HALVES(f, op, s, short) __WEFT_EXTREME_HALVES(f, op, u, unsigned short)
__WEFT_PACKED_EXTREMES(max, >=)
__WEFT_PACKED_EXTREMES(min, <=)
