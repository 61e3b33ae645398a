// Initialisers, at program scope and in functions.
typedef struct { uchar id; int2 step; short weight[3]; } Rule;
constant Rule rules[4] = { { 1, (int2)(2, 3), { 4, 5, 6 } }, [2] = { .weight = { [1] = -8 }, .id = 7 }, 9 };
constant int evens[] = { 0, 2, 4, 6 }, odds[] = { 1, 3, 5, 7, };
constant int *constant tables[] = { evens, &odds[1], odds + 3 - 1, (constant int[]){ 11, 12 } };
constant char word[] = "warp", exact[4] = "weft", braced[] = { "ab" }, rows[][3] = { "a", "bc" };
constant char *constant names[] = { "x", "yz" + 1 };
constant float scale = 1.0f / 4, derived = scale * evens[2] + (2 > 1 ? 1 : 1 / 0);
constant float4 corner = (float4)((float2)(1, 2), 3, 4).wzyx * 2;
constant Rule copied = rules[2];
extern constant int later[];
constant sampler_t nearest = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
const sampler_t linear = CLK_FILTER_LINEAR;

TEST(program_scope) {
    constant Rule *r = rules + zero;
    CHECK(r[0].step.y == 3 && r[0].weight[2] == 6 && r[1].id == 0 && r[2].weight[1] == -8 && r[3].id == 9);
    CHECK(tables[zero][3] == 6 && *tables[1 + zero] == 3 && *tables[2] == 5 && tables[3 + zero][1] == 12);
    CHECK(sizeof word == 5 && exact[3 + zero] == 't' && sizeof braced == 3 && rows[1][1 + zero] == 'c');
    CHECK(*names[1 + zero] == 'z' && derived == 2 && corner.x == 8 && copied.id == 7 && later[1] == 5);
}
constant int later[] = { 4, 5 };

TEST(omitted_braces_and_designators) {
    int grid[][3] = { 1 + zero, 2, 3, { 4 }, 5, [3][1] = 6, 7, 8 };
    CHECK(sizeof grid == 5 * 12 && grid[0][2] == 3 && grid[1][1] == 0 && grid[2][0] == 5);
    CHECK(grid[3][2] == 7 && grid[4][0] == 8 && grid[4][2] == 0);
    Rule two[2] = { 1 + zero, 2, 3, 4, 5, 6 };
    CHECK(two[0].step.y == 2 && two[0].weight[2] == 5 && two[1].id == 6 && two[1].weight[0] == 0);
    int again[2][2] = { { 1, 2 }, { 3, 4 }, [0] = { 5 + zero }, [1][0] = 6 };
    CHECK(again[0][0] == 5 && again[0][1] == 0 && again[1][0] == 6 && again[1][1] == 4);
    int scalar = { 3 }, none[2] = {}, excess[1] = { 1, 2 };
    CHECK(scalar == 3 && none[1] == 0 && excess[0] == 1);
}

constant char renamed[2][6] = { "first", "other", [0] = "a" };

TEST(a_later_string_replaces_a_whole_array) {
    struct { char text[6]; int n; } it = { "first", 1 + zero, .text = "a" };
    CHECK(it.text[0] == 'a' && it.text[2] == 0 && it.text[4] == 0 && it.n == 1);
    CHECK(renamed[0][zero] == 'a' && renamed[0][2 + zero] == 0 && renamed[1][zero] == 'o');
}

typedef union { struct { int a, b; } one; struct { int c, d; } other; } Either;
constant Either changed = { .one.a = 5, .other.d = 7 };

TEST(another_member_of_a_union_starts_from_zero) {
    Either last = { { 5 + zero, 6 }, .other.d = 7 }, both = { .other.c = 5 + zero, .other.d = 7 };
    CHECK(last.other.c == 0 && last.other.d == 7 && both.other.c == 5 && both.other.d == 7);
    CHECK(changed.other.c == 0 && changed.other.d == 7);
}

void clobber(int *cells) { cells[1] = -1; }

TEST(each_pass_starts_afresh) {
    for (int pass = 0; pass < 2; pass++) {
        int written[3] = { 1, 2, 3 }, escaped[3] = { 1, 2, 3 }, fixed[3] = { 1, 2, 3 }, sparse[200] = { 1 };
        int *literal = (int[]){ 4, 5 };
        CHECK(written[1] == 2 && escaped[1] == 2 && fixed[pass] == pass + 1);
        CHECK(sparse[199] == 0 && literal[1] == 5);
        written[1] = sparse[199] = literal[1] = 9;
        clobber(escaped);
        CHECK(written[1] == 9 && escaped[1] == -1);
    }
}

TEST(const_variables_are_constants) {
    const int two = 2, lengths[] = { 3, two * 2 };
    const int2 pair = (int2)(5, two);
    char cells[two + lengths[1] + pair.x];
    constant int table[] = { two, sizeof cells };
    static constant short kept = 8;
    const int *address = &two;
    CHECK(table[1 + zero] == 11 && kept == 8 && *address == 2);
    switch (2 + zero) { case two: CHECK(1); break; default: CHECK(0); }
}

constant long apart = &evens[3] - &evens[1], back = (long)evens - (long)&evens[2];
constant long second = 8 + (long)evens - 4;
constant int tested[] = { evens ? 1 : 2, !evens, 0 != odds && evens, evens + 1 < evens + 2, evens == &evens[1] };
constant bool is_there = odds;

TEST(addresses_have_distances_and_truth) {
    CHECK(apart == 2 && back == -8 && *(constant int *)second == 2 && is_there);
    CHECK(tested[0] == 1 && tested[1] == 0 && tested[2] == 1 && tested[3] == 1 && tested[4] == 0);
}

typedef struct { int cells[20]; constant int *link; } Large;
constant Large originals[] = { { { 1 } }, { { 2, [19] = 3 }, odds + 1 } };
constant Large copies[] = { originals[1], (Large){ { 4 } }, originals[0] };

TEST(a_large_constant_is_copied) {
    constant Large *c = copies + zero;
    CHECK(c[0].cells[0] == 2 && c[0].cells[19] == 3 && *c[0].link == 3);
    CHECK(c[1].cells[0] == 4 && c[2].cells[0] == 1 && c[2].cells[19] == 0 && !c[2].link);
}

constant short ranged[] = { [1 ... 3] = -1, 5, [2] = 7 };

TEST(ranges_and_labels_designate) {
    struct { int x, y; } points[3] = { [0] = { 8, 9 }, [0 ... 1] = { x: zero + 1 }, { y: 2, x: 3 } };
    int grid[3][3] = { [0 ... 1][1 ... 2] = max(zero, 4), 6 };
    CHECK(sizeof ranged == 10 && ranged[0] == 0 && ranged[1] == -1 && ranged[2] == 7 && ranged[3] == -1 && ranged[4] == 5);
    CHECK(points[0].x == 1 && points[0].y == 0 && points[1].x == 1 && points[2].x == 3 && points[2].y == 2);
    CHECK(grid[0][0] == 0 && grid[0][1] == 4 && grid[0][2] == 4 && grid[1][1] == 4 && grid[1][2] == 4 && grid[2][0] == 6);
}

#define LARGER(a, b) ({ __auto_type a_ = (a); const __auto_type b_ = (b); a_ > b_ ? a_ : b_; })

TEST(a_type_may_come_from_the_initializer) {
    const char small = 1;
    int cells[2] = { 3, 4 };
    __auto_type copy = small;
    __auto_type cell = cells;
    __auto_type pair = (float2)(1, 2);
    copy++;
    CHECK(sizeof copy == 1 && copy == 2 && sizeof pair == 8 && pair.y == 2);
    CHECK(LARGER(*cell++, 2.5f) == 3 && *cell == 4);
}
