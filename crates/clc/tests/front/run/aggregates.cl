// Structs and unions as values, at each size that is moved in a different way.
typedef struct { char tag; float2 at; } Small;
typedef struct { Small head; int cells[30]; } Medium;
typedef struct { char tag; Small rows[100]; short tail; } Large;
typedef struct { Large parts[5]; long last; } Huge;
typedef union { uint word; uchar bytes[4]; float real; } Word;
typedef union { char text[999]; short half_words[3]; } Blob;

Small swap(Small s) { s.at = s.at.yx; return s; }
Medium bump(Medium m, int by) { m.cells[29] += by; return m; }
Large make(int seed) { Large l = { 1 }; l.rows[99].at.y = seed; l.tail = 7; return l; }

TEST(arguments_and_results_are_copies) {
    Small s = { 1, (float2)(2, 3) };
    CHECK(swap(s).at.x == 3 && s.at.x == 2 && swap(swap(s)).at.y == 3);
    Medium m = { s, { [29] = 5 } };
    CHECK(bump(bump(m, 1), 2).cells[29] == 8 && m.cells[29] == 5);
    m = bump(m, 10);
    CHECK(m.cells[29] == 15 && m.head.at.y == 3 && make(4).rows[99 + zero].at.y == 4);
}

TEST(operators_on_large_values) {
    Large a = make(1), b = make(2), c, d;
    c = d = zero ? a : b;
    CHECK(c.rows[99].at.y == 2 && d.tail == 7 && c.rows[50].tag == 0);
    CHECK((zero, a).rows[99].at.y == 1 && ({ b.tail++; b; }).tail == 8 && (c = a).tag == 1);
    Huge h = { .parts[4] = b, .last = -1 }, copy = h;
    CHECK(copy.parts[4].rows[99].at.y == 2 && copy.last == -1 && copy.parts[3].tail == 0);
}

int first_after_change(const int *cells, Medium *m) { m->cells[0] = 9; return cells[0]; }

TEST(an_array_in_a_large_value_is_a_copy) {
    Medium m = { .cells = { 1 + zero } }, other = m;
    CHECK(first_after_change((zero, m).cells, &m) == 1);
    CHECK(first_after_change((m = other).cells, &m) == 1 && m.cells[0] == 9);
}

TEST(unions) {
    Word w = { 0x3f800000 }, other = w;
    CHECK(other.real == 1 && other.bytes[3] == 0x3f);
    w.bytes[3 + zero] = 0x40;
    CHECK(w.real == 4 && ((Word){ .real = 2 }).word == 0x40000000);
    Blob a = { "first" }, b;
    a.text[998] = 9;
    b = a;
    CHECK(b.text[4] == 't' && b.text[5] == 0 && b.text[998] == 9 && sizeof b == 1000);
}

struct node { struct node *next; union { struct { short low, high; }; int both; }; };

TEST(anonymous_members_and_links) {
    struct node last = { .high = 2, .low = 1 }, first = { &last };
    CHECK(first.next->both == 0x20001 && !first.next->next && first.both == 0);
}

TEST(copies_between_address_spaces) {
    local Medium shared;
    global Medium *out = (global Medium *)(report + 512);
    shared = bump((Medium){ .head.tag = 3 }, 6);
    *out = shared;
    Medium own = *out;
    CHECK(own.head.tag == 3 && own.cells[29] == 6 && own.cells[0] == 0);
}
