// Calls, overloads, linkage and kernels that are called.
#define OVERLOAD __attribute__((overloadable))

int OVERLOAD which(int x) { return 1; }
int OVERLOAD which(float x) { return 2; }
int OVERLOAD which(float4 x) { return 3; }
int OVERLOAD which(global int *p) { return 4; }
int OVERLOAD which(const int *p) { return 5; }
int OVERLOAD which(int a, int b) { return 6; }

typedef struct { int n; } Box;
Box OVERLOAD max(Box a, Box b) { return a.n > b.n ? a : b; }
int rotate(int a, int b) { return -1; }

TEST(overloads) {
    CHECK(which(1) == 1 && which((char)1) == 1 && which(1.f) == 2 && which((float4)0) == 3);
    CHECK(which(report) == 4 && which(&zero) == 5 && (which)(1.5, 2) == 6);
    CHECK(max((Box){ 1 }, (Box){ 2 }).n == 2 && max(3, 4) == 4 && max(1.5f, 0.f) == 1.5f);
    CHECK(rotate(1, 1) == -1 && rotate(1L, 1L) == 2);
}

typedef struct { int n; } *Left;
typedef struct { int n; } *Right;
int OVERLOAD side(Left it) { return 1; }
int OVERLOAD side(Right it) { return 2; }

TEST(overloads_on_structs_without_names) {
    CHECK(side((Left)0) == 1 && side((Right)0) == 2);
}

inline int plain(int x) { return x + 1; }
static inline __const int own(int x) { return x + 2; };
int ahead();
int never_defined(void);
int unused(void) { return never_defined(); }
int sum(int cells[static 2][2]) { return cells[0][1] + cells[1][0]; }
int factorial(int n) { return n ? n * factorial(n - 1) : 1; }

TEST(linkage) {
    if (0) never_defined();
    CHECK(plain(own(ahead())) == 10 && sum((int[2][2]){ 1, 2, 3, 4 }) == 5 && factorial(5) == 120);
}
int ahead(void) { return 7; }

kernel void store(global int *out, int value) { *out = value; }
kernel void store_parts(global int *out, int2 pair, Box box) { box.n++; store(out, pair.y + box.n); }

TEST(kernels_are_functions_too) {
    Box box = { 10 };
    store_parts(report + 512, (int2)(1, 2), box);
    CHECK(report[512] == 13 && box.n == 10);
}

int __attribute__((overloadable)) which_of(bool truth) { return 1; }
int __attribute__((overloadable)) which_of(global void *pointer) { return 2; }

TEST(a_pointer_would_rather_stay_one) {
    CHECK(which_of(report) == 2 && which_of(true) == 1);
}

double OVERLOAD fabs(double);
size_t OVERLOAD get_local_size(uint);
void OVERLOAD vstore2(int2, size_t, global int *);
int OVERLOAD hadd(int, int);
Box OVERLOAD fabs(Box box) { return (Box){ fabs((double)box.n) }; }

TEST(a_prototype_of_a_builtin_means_the_builtin) {
    vstore2((int2)(5, 6), 256, report);
    CHECK(fabs(zero - 2.0) == 2 && sizeof fabs(1.f) == 4 && fabs((Box){ -3 }).n == 3);
    CHECK(get_local_size(0) == 1 && report[513] == 6 && hadd(2, 4) == -1);
}
int OVERLOAD hadd(int a, int b) { return -1; }
