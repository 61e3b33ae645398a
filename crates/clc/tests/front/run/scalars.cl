// Literals, conversions and operators on scalars.
#define IS(type, ...) _Generic((__VA_ARGS__), type: 1, default: 0)

TEST(literal_types) {
    CHECK(IS(int, 2147483647) && IS(long, 2147483648) && IS(uint, 0x80000000) && IS(uint, 1u));
    CHECK(IS(long, 1l) && IS(ulong, 1UL) && IS(ulong, 1ULL) && IS(ulong, 0xffffffffffffffff));
    CHECK(IS(double, 1.) && IS(float, 1e3f) && IS(half, .5h) && IS(int, 'a') && IS(bool, true));
    CHECK(017 == 15 && 0b101 == 5 && 0XfF == 255 && 09.5 == 9.5);
    CHECK('\n' == 10 && '\377' == -1 && '\x41' == 'A' && 'ab' == 0x6162);
    CHECK(sizeof "a\0b" "c" == 5 && "a\101\?"[1] == 'A');
}

TEST(floating_literals_round_once) {
    CHECK(as_uint(0x1p-149f) == 1 && as_uint(0x1p-150f) == 0 && as_uint(0x1.000002p-150f) == 1);
    CHECK(as_uint(0x1.000001p0f) == 0x3f800000 && as_uint(0x1.000003p0f) == 0x3f800002);
    CHECK(as_uint(0x1.00000100000000000000001p0f) == 0x3f800001);
    CHECK(as_uint(0x1.ffffffp127f) == 0x7f800000 && as_uint(0x0.fffffffp-126f) == 0x00800000);
    CHECK(as_uint(1.00000005960464477539062500000000001f) == 0x3f800001);
    CHECK(as_ulong(0x1p-1074) == 1 && as_ulong(DBL_MAX) == 0x7fefffffffffffff);
    CHECK(as_ushort(65504.h) == 0x7bff && as_ushort(6e-8h) == 1 && as_ushort(0.h) == 0);
    CHECK(M_PI_F == 0x1.921fb6p+1f && M_PI == 0x1.921fb54442d18p+1 && M_PI_H == 3.140625h);
    CHECK(INFINITY > FLT_MAX && NAN != NAN && 1 + FLT_EPSILON > 1 && INT_MIN < 0 && LONG_MIN < 0);
}

TEST(usual_conversions) {
    uchar byte = 200 + zero;
    CHECK(IS(int, byte + byte) && byte + byte == 400 && ~byte == -201 && -byte == -200);
    CHECK(!(-1 + zero < 1u) && -1L + zero < 1u && IS(ulong, 1L + 1UL) && IS(half, 1.h + 1L));
    CHECK(IS(int, byte << 1L) && (1 + zero) << 33 == 2 && (1L + zero) << 33 == 0x200000000);
    CHECK((-8 + zero) >> 1 == -4 && (0x80000000 + zero) >> 31 == 1);
    CHECK((-7 + zero) / 2 == -3 && (-7 + zero) % 2 == -1 && (uint)(-7 + zero) / 2 == 0x7ffffffc);
    CHECK((bool)(256 + zero) == 1 && (bool)(0.1f + zero) == 1 && (bool)-0.0f == 0 && (bool)NAN);
    CHECK((char)(200 + zero) == -56 && (ulong)(-1 + zero) == ULONG_MAX);
    CHECK((uint)(4e9f + zero) == 4000000000u && (short)(-3.9f + zero) == -3);
    CHECK((float)(ULONG_MAX + zero) == 0x1p64f && (double)(UINT_MAX + zero) == 4294967295.0);
}

TEST(half_arithmetic_rounds_each_step) {
    half big = 2048 + zero, one = 1;
    CHECK(big + one + one == 2048 && big + (one + one) == 2050 && -big < one && one / 3 == 0x1.554p-2h);
    CHECK((half)(0x1.0020000001p0 + zero) == 0x1.004p0h && (half)(0x1.002p0 + zero) == 1);
    CHECK((half)(1e300 + zero) == INFINITY && (int)big == 2048 && !(half)-0.0f);
    big += 3;
    CHECK(big == 2052);
}

TEST(assignments_and_increments) {
    uchar byte = 250;
    CHECK((byte += 10) == 4 && byte++ == 4 && --byte == 4 && (byte -= 5) == 255 && ++byte == 0);
    int i = 7;
    CHECK((i *= 0.5f) == 3 && (i <<= 2) == 12 && (i %= 5) == 2 && (i |= 9) == 11 && (i ^= 1) == 10);
    char c = -100;
    CHECK((c /= 3u) == (char)(4294967196u / 3) && (c = 1, c <<= 8) == 0);
    bool flag = false;
    CHECK((flag += 2) == 1 && ++flag == 1 && --flag == 0);
    float f = 1.5f;
    CHECK(f++ == 1.5f && f == 2.5f);
    int cells[3] = { 1, 2, 3 }, at = 0;
    cells[at++] += 10;
    CHECK(at == 1 && cells[0] == 11 && cells[1] == 2);
}

TEST(short_circuits) {
    int calls = 0;
    CHECK(!(zero && ++calls) && (!zero || ++calls) && calls == 0);
    CHECK((zero ? ++calls : 5) == 5 && (++calls ?: 9) == 1 && calls == 1 && (zero ?: 9) == 9);
    zero ? (void)calls++ : (void)calls--;
    CHECK(calls == 0 && sizeof(calls++) == 4 && calls == 0 && IS(double, zero ? 1 : 2.0));
}

TEST(contraction) {
    float a = 1 + 0x1p-12f + zero, c = 1 + 0x1p-11f, sum = -c, rest = c;
    CHECK(a * a - c == 0x1p-24f && c - a * a == -0x1p-24f && -c + a * a == 0x1p-24f);
    CHECK((sum += a * a) == 0x1p-24f && (rest -= a * a) == -0x1p-24f && -(a * a) + c == -0x1p-24f);
    float product = a * a;
    CHECK(product - c == 0);
    {
#pragma OPENCL FP_CONTRACT OFF
        CHECK(a * a - c == 0);
    }
    CHECK(a * a - c == 0x1p-24f);
}

enum small { A, B = 5, C, D = A - 1 };
enum wide { HIGH = 0x80000000, AFTER };
enum huge { ALL = 0xffffffffffffffff, ONE = 1 };

TEST(enumerations) {
    CHECK(C == 6 && D == -1 && sizeof(enum small) == 4 && (enum small)-1 < 0);
    CHECK(AFTER == 0x80000001 && IS(uint, HIGH) && sizeof(enum huge) == 8 && ALL > 0 && IS(int, ONE));
}

typedef enum early Early;
enum early { BELOW = -1 };

TEST(a_typedef_may_precede_its_enumeration) {
    Early value = BELOW + zero;
    CHECK(value < 0 && (long)value == -1);
}

TEST(a_qualified_type_is_never_selected) {
    const int fixed = 1;
    CHECK(_Generic(fixed, const int: 1, volatile int: 2, int: 3) == 3);
}

TEST(pointers) {
    int3 cells[5], *p = cells + 1, *q = &cells[4];
    char bytes[3][3];
    CHECK(q - p == 3 && p - q == -3 && 2 + p == q - 1 && p < q && &2[p] == &p[2] && &*p == p);
    CHECK(&bytes[2] - bytes == 2 && (char *)q - (char *)cells == 64 && p[-1 + zero].x == cells->x);
    CHECK(p && p != NULL && !(global int *)0 && (zero ? p : 0) == 0 && (q -= 4u) == cells);
    CHECK((int3 *)((size_t)p + 16) == p + 1 && ++p == cells + 2 && (void *)p + 16 == cells + 3);
}

TEST(wide_characters) {
    int L = 1;
    CHECK(L'a' == 97 && L'\n' == 10 && L'\'' == 39 && L'\377' == 255 && L'\x1234' == 0x1234);
    CHECK(L'\u20ac' == 0x20ac && L'é' == 0xe9 && sizeof(L'a') == 4 && L == 1);
}
