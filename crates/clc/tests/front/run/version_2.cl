// The generic address space, program-scope variables and atomic types.
int counter = 5, cells[3];
global int *global pointer = &cells[1];
atomic_int shared = ATOMIC_VAR_INIT(3);

int next(void) { static int calls = 10; return calls++; }
void twice(int *p) { *p *= 2; }

TEST(variables_last) {
    *pointer = counter++;
    CHECK(cells[1] == 5 && cells[2] == 0 && counter == 6 && next() == 10 && next() == 11);
    CHECK(atomic_fetch_add(&shared, 2) == 3 && atomic_load(&shared) == 5);
}

TEST(generic_pointers) {
    local int near;
    int own = 1;
    near = 2, report[512] = 3;
    generic int *all[] = { &own, &near, report + 512 };
    for (int i = 0; i < 3; i++) twice(all[i]);
    CHECK(own == 2 && near == 4 && report[512] == 6 && *(local int *)all[1] == 4 && all[0] == &own);
    CHECK(__OPENCL_C_VERSION__ == 200);
}

typedef struct { int a, b; } Pair;
const int columns = 4, steps[] = { 1, columns * 2 };
int sized[columns], from_table = steps[1];
Pair from_literal = (Pair){ 6, 7 };
global int *const changing = (int[]){ 1 };

TEST(const_variables_are_constants) {
    static const int rows = 3;
    char grid[rows][columns];
    CHECK(sizeof sized == 16 && sizeof grid == 12 && from_table == 8 && from_literal.b == 7);
    *changing = 2;
    const int now = *changing;
    CHECK(now == 2);
}

struct Late late, given;
int open_ended[], single[];
struct Late { char c; long n[40]; };
struct Late given = { 1, { 2 } };
int open_ended[3];

TEST(a_tentative_definition_is_completed_later) {
    late.n[39] = open_ended[2] = single[0] = 7 + zero;
    CHECK(late.c == 0 && late.n[39] == 7 && given.n[0] == 2 && (size_t)&late % 8 == 0);
    CHECK(sizeof open_ended == 12 && open_ended[2] == 7 && single[0] == 7);
}
