// Sizes, alignments and offsets.
#define OFFSET(type, member) ((size_t)&((type *)0)->member)

typedef struct { char a; int3 b; short c; } Plain;
typedef struct __attribute__((packed)) { char a; int b; } Packed;
typedef struct { char a; long b __attribute__((packed)); short c __attribute__((aligned(32))); } Members;
struct raised { char a; } __attribute__((aligned(64)));
typedef float4 loose4 __attribute__((aligned(4)));
typedef struct { int a; loose4 b; } Loose;
#pragma pack(push, 2)
typedef struct { char a; long b; } Two;
#pragma pack(push, 1)
typedef struct { char a; Two b; } One;
#pragma pack(pop)
typedef struct { char a; int b; } TwoAgain;
#pragma pack(pop)
typedef struct { char a; int b[]; } Flexible;
typedef int quad __attribute__((ext_vector_type(4)));

_Static_assert(sizeof(Plain) == 48 && OFFSET(Plain, c) == 32 && __builtin_offsetof(Plain, b[1]) == 20, "");

TEST(sizes) {
    CHECK(sizeof(Packed) == 5 && sizeof(Packed[3]) == 15 && __alignof__(Packed) == 1);
    CHECK(OFFSET(Members, b) == 1 && OFFSET(Members, c) == 32 && sizeof(Members) == 64);
    CHECK(sizeof(struct raised) == 64 && sizeof(Loose) == 20 && sizeof(quad) == 16);
    CHECK(sizeof(Two) == 10 && sizeof(One) == 11 && sizeof(TwoAgain) == 6 && sizeof(Flexible) == 4);
    CHECK(sizeof(double16) == 128 && _Alignof(double16) == 128 && sizeof(bool) == 1 && sizeof(size_t) == 8);
    CHECK(sizeof(int (*)[3]) == 8 && sizeof(int *[3]) == 24 && sizeof(char[2][3]) == 6);
}

TEST(a_vector_attribute_needs_no_typedef) {
    int __attribute__((ext_vector_type(4))) one, *pointer;
    struct { char a; short b __attribute__((ext_vector_type(2))); } member;
    CHECK(sizeof one == 16 && sizeof *pointer == 16 && sizeof member == 8);
}

TEST(objects_are_aligned) {
    char before, own __attribute__((aligned(128)));
    local char first, shared[3] __attribute__((aligned(32)));
    long16 wide;
    first = 0;
    CHECK((size_t)&own % 128 == 0 && (size_t)shared % 32 == 0 && (size_t)&wide % 128 == 0);
    Packed cells[2] = { { 1, 0x11223344 }, { 2, -1 } };
    CHECK(((uchar *)cells)[1] == 0x44 && cells[1 + zero].b == -1);
}

typedef int ints __attribute__((vector_size(16)));
typedef float __attribute__((__vector_size__(4 * sizeof(float)))) floats;
typedef uchar bytes __attribute__((vector_size(4)));

TEST(a_vector_may_be_given_in_bytes) {
    ints v = { 1, 2, 3, 4 + zero };
    floats f = { 1, 2, 0, -0.0f };
    CHECK(sizeof v == 16 && _Alignof(floats) == 16 && sizeof(bytes) == 4 && v[3] == 4);
    SAME(v * 2 > 4, (int4)(0, 0, -1, -1));
    SAME((ints)f, (int4)(0x3f800000, 0x40000000, 0, INT_MIN));
    SAME((bytes)0x04030201, (uchar4)(1, 2, 3, 4));
    bytes b = (bytes)(0x04030201 + zero);
    CHECK(b[2] == 3 && (uint)(b + b) == 0x08060402);
}

TEST(a_mode_sets_the_width) {
    typedef int tiny __attribute__((mode(QI)));
    typedef unsigned wide __attribute__((__mode__(__DI__)));
    CHECK(sizeof(tiny) == 1 && (tiny)255 == -1 && sizeof(wide) == 8 && (wide)-1 > 0);
}

TEST(a_member_has_its_own_alignment) {
    Members *m;
    Two two;
    Plain plain;
    CHECK(__alignof__(m->b) == 1 && __alignof__(m->c) == 32 && __alignof__(m->c + 0) == 4);
    CHECK(__alignof__(two.b) == 2 && __alignof__(plain.b) == 16 && __alignof__(plain.c) == 2);
}

struct __attribute__((packed)) Tight;
typedef struct __attribute__((aligned(32))) Roomy Roomy;
struct Tight { char c; int i; };
struct Roomy { char c; };

TEST(attributes_before_the_definition_count) {
    CHECK(sizeof(struct Tight) == 5 && sizeof(Roomy) == 32 && _Alignof(Roomy) == 32);
}

enum Slope;
typedef enum Slope *SlopePointer;
struct Hill { enum Slope *slope; enum Span *span; };
long steepness(enum Slope *slope);
enum Slope { DOWNHILL = -1, UPHILL = 1 };
enum Span { FAR_AWAY = 1L << 40 };
long steepness(enum Slope *slope) { return *slope; }

TEST(a_pointer_may_come_before_its_enumeration) {
    enum Slope slope = DOWNHILL + zero;
    enum Span span = FAR_AWAY;
    SlopePointer pointer = &slope;
    struct Hill hill = { &slope, &span };
    CHECK(*pointer < 0 && *hill.slope < 0 && steepness(pointer) == -1 && *hill.span == 1L << 40);
}
