// Clang's `__builtin_` functions.
#if !__has_builtin(__builtin_clzll) || !__has_builtin(__builtin_erff) || !__has_builtin(__builtin_offsetof)
#error one is missing
#elif __has_builtin(__builtin_bswap8) || __has_builtin(__builtin_clzf) || __has_builtin(clz)
#error one is too many
#endif

_Static_assert(__builtin_clz(1) == 31 && __builtin_bswap16(0x1234) == 0x3412, "");
constant float far[] = { __builtin_inff(), -__builtin_huge_valf(), __builtin_nanf("") };

TEST(bits) {
    uchar one = 1 + zero;
    CHECK(__builtin_clz(one) == 31 && __builtin_clzl(one) == 63 && __builtin_clz(one) - 32 < 0);
    CHECK(__builtin_ctz(8 + zero) == 3 && __builtin_ctzll((1L << 40) + zero) == 40);
    CHECK(__builtin_popcount(zero - 1L) == 32 && __builtin_popcountl(zero - 1) == 64);
    CHECK(__builtin_bswap16(0x1280 + zero) == 0x8012 && __builtin_bswap32(0x01020384 + zero) == 0x84030201);
    CHECK(__builtin_bswap64(0x0102030405060788 + zero) == 0x8807060504030201);
    CHECK(__builtin_rotateleft8(0x81, one) == 3 && __builtin_rotateright16(one, 17) == 0x8000);
    CHECK(__builtin_rotateright32(6, zero) == 6 && __builtin_rotateright64(3, one) == 0x8000000000000001);
    CHECK(__builtin_bitreverse8(one) == 0x80 && __builtin_abs(zero - 3) - 4 < 0);
    CHECK(__builtin_labs(zero - (1L << 40)) == 1L << 40);
}

TEST(maths) {
    int exponent;
    CHECK(__builtin_sqrtf(4 + zero) == 2 && sizeof __builtin_sqrtf(4.0) == 4 && sizeof __builtin_sqrt(4.f) == 8);
    CHECK(__builtin_fabs(zero - 2) == 2 && __builtin_fmaf(2, 3.0, 1.f) == 7 && __builtin_fminf(far[2], 1) == 1);
    CHECK(__builtin_ldexpf(3, 2 + zero) == 12 && __builtin_frexp(8, &exponent) == 0.5 && exponent == 4);
    CHECK(__builtin_isinf(far[zero]) == 1 && far[1] == -INFINITY && __builtin_inf() == INFINITY);
    CHECK(as_uint(far[2]) == 0x7fc00000 && __builtin_isnan(__builtin_nan("")) && !__builtin_isfinite(far[1]));
}

TEST(bytes) {
    float one = 1 + zero;
    uint word, words[100];
    uchar text[8] = { 0 };
    CHECK(__builtin_memcpy(&word, &one, 4) == &word && word == 0x3f800000);
    __builtin_memcpy(text + 1, &word, sizeof word);
    CHECK(text[3] == 0x80 && text[4] == 0x3f && text[5] == 0);
    __builtin_memset(words, 0x1ab, sizeof words);
    __builtin_memset(words, zero, 6);
    CHECK(words[0] == 0 && words[1] == 0xabab0000 && words[99] == 0xabababab);
    __builtin_memcpy(report + 512, words + 1, 7 + zero);
    __builtin_memcpy(text, "abc", 2 + zero);
    __builtin_memset(text, 1, zero);
    CHECK(report[512] == (int)0xabab0000 && report[513] == 0xababab && text[0] == 'a' && text[2] == 0);
}

TEST(overflow) {
    int i;
    uchar c;
    long l;
    ulong u, most = ULONG_MAX + zero;
    CHECK(__builtin_add_overflow(INT_MAX, 1 + zero, &i) && i == INT_MIN);
    CHECK(!__builtin_sub_overflow(1u, 2u + zero, &i) && i == -1);
    CHECK(__builtin_mul_overflow(16, 17 + zero, &c) && c == 16);
    CHECK(__builtin_mul_overflow(UINT_MAX, UINT_MAX + zero, &l) && !__builtin_mul_overflow(UINT_MAX, UINT_MAX + zero, &u));
    CHECK(__builtin_add_overflow(most, 1, &u) && u == 0 && !__builtin_add_overflow(most, -1, &u) && u == most - 1);
    CHECK(__builtin_sub_overflow(zero, 1, &u) && u == most && __builtin_sub_overflow(LONG_MIN, 1 + zero, &l));
    CHECK(!__builtin_sub_overflow(most - 1, most, &i) && i == -1 && __builtin_add_overflow(most, 0, &i));
    CHECK(!__builtin_mul_overflow(1UL << 63, zero - 1, &l) && l == LONG_MIN);
    CHECK(__builtin_mul_overflow(LONG_MIN, zero - 1, &l) && !__builtin_mul_overflow(LONG_MIN, zero - 1, &u));
    CHECK(__builtin_mul_overflow(most, most, &u) && u == 1);
}

TEST(types_and_vectors) {
    int2 a = (int2)(1, -2) + zero, b = (int2)(3, 4);
    CHECK(__builtin_constant_p(2 * 3.f) && !__builtin_constant_p(zero) && !__builtin_constant_p(zero++) && zero == 0);
    CHECK(__builtin_types_compatible_p(const uint, unsigned) && !__builtin_types_compatible_p(int, uint));
    __builtin_choose_expr(sizeof a == 4, zero, b.x) = 5;
    CHECK(b.x == 5 && __builtin_astype(1.f, int) == 0x3f800000);
    SAME(__builtin_convertvector(a, float2), (float2)(1, -2));
    SAME(__builtin_shufflevector(a, b, 3, 0, 2), (int3)(4, 1, 5));
    CHECK(__builtin_shufflevector(a, b, -1, 1).y == -2);
}

TEST(hints) {
    global int *cell = __builtin_assume_aligned(report + 512, 16);
    __builtin_nontemporal_store(3, cell);
    __builtin_prefetch(cell++, 0, 3);
    if (zero) __builtin_unreachable();
    CHECK(__builtin_nontemporal_load(cell - 1) == 3);
}
