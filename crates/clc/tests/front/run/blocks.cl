// Blocks that are called, and what they capture.
constant int seven = 7;
int (^constant times_seven)(int) = ^int(int n) { return seven * n; };
typedef float (^Blend)(float, float);
typedef struct { int cells[40]; } Large;

TEST(captures_are_copies) {
    int factor = 3 + zero;
    float3 direction = (float3)(1, 2, 3);
    Large large = { { [39] = 5 } };
    int (^scale)(int) = ^(int n) { return n * factor + (int)direction.z + large.cells[39]; };
    factor = 100, direction = 0, large.cells[39] = 0;
    CHECK(scale(2) == 14 && ^{ return factor; }() == 100 && times_seven(2) == 14);
    for (int i = 0; i < 3; i++) {
        int (^now)(void) = ^{ return i; };
        CHECK(now() == i);
    }
}

TEST(arrays_are_captured_by_address) {
    int cells[2] = { 1, 2 };
    local int near;
    void (^bump)(void) = ^{ cells[0] += cells[1], near = cells[0]; };
    cells[1] = 10;
    bump();
    CHECK(cells[0] == 11 && near == 11);
    int row[5] = { [4] = 7 };
    CHECK(^{ return sizeof row; }() == 20 && ^{ return ^{ return (*&row)[4]; }(); }() == 7);
}

TEST(literals_nest) {
    const int length = 2;
    int outer = 5 + zero, hidden = 1;
    int (^first)(int) = ^(int a) {
        int hidden = 20, cells[length] = { a, 1 };
        return ^(int b) { return ^{ return outer + hidden + cells[0] + b; }(); }(300);
    };
    int (^same)(int) = first;
    CHECK(same(4000) == 4325 && ^{ return first(0) + hidden; }() == 326);
}

TEST(results_and_jumps) {
    Blend mean = ^(float a, float b) { return (a + b) / 2; };
    Large made = ^Large(int last) { Large it = {}; it.cells[39] = last; return it; }(9);
    CHECK(mean(1, 4) == 2.5f && made.cells[39] == 9 && sizeof ^{ return (char)1; }() == 1);
    for (int i = 0; i < 2; i++) {
        CHECK(^{ for (;;) goto out; out: return i; }() == i);
    out:;
    }
    CHECK((6 ^ ^{ return 3; }()) == 5);
}

TEST(handles_compare_with_null) {
    queue_t queue = CLK_NULL_QUEUE;
    clk_event_t events[2] = { CLK_NULL_EVENT };
    int pipe = 1;
    CHECK(queue == 0 && events[0] == events[1] && !is_valid_reserve_id(CLK_NULL_RESERVE_ID) && pipe);
}
