// Loops, jumps, switches and scopes.

int classify(long x) {
    int trail = 0;
    switch (x) {
        int hidden;
    case -1: trail += 1;
    default: trail += 10;
    case 1L << 40: hidden = 100; trail += hidden; break;
    case 2: case 3: return -2;
    case 5 ... 9: { case 20: trail = 5; }
    }
    return trail;
}

TEST(switches) {
    CHECK(classify(-1) == 111 && classify(0) == 110 && classify(1L << 40) == 100);
    CHECK(classify(3) == -2 && classify(7) == 5 && classify(20) == 5 && classify(10) == 110);
    int count = 0, rounds = 3;
    switch ((uchar)(254 + zero)) {
        do {
        case -2: count += 100;
        case 254: count++;
        } while (--rounds);
    }
    CHECK(count == 203);
}

TEST(loops) {
    int sum = 0, i = 50;
    for (int i = 0, j = 10; i < j; i++, j--) {
        switch (i) { case 1: continue; case 2: break; }
        if (i == 4) break;
        sum += i;
    }
    CHECK(sum == 5 && i == 50);
    do { if (++i < 53) continue; sum = 0; } while (i < 52);
    while (0) sum = 0;
    for (;;) if (++i > 60) break; else continue;
    CHECK(sum == 5 && i == 61);
}

TEST(jumps) {
    int n = 0;
    if (!zero) goto inside;
    for (; n < 10; n++) {
        int skipped = 4;
    inside:
        skipped = 3;
        n += skipped;
    }
    if (0) { dead: n = -n; goto end; }
    goto dead;
end:
    CHECK(n == -12);
}

int first_even(int from) {
    for (;; from++) from = 0 + ({ if (from % 2 == 0) return from; from; });
}

TEST(statement_expressions) {
    int x = ({ int x = 3; x * x; });
    ({ switch (x) { case 9: x++; } });
    for (;;) ({ break; });
    CHECK(x == 10 && first_even(7) == 8);
}

typedef int T;
struct tag { char a; };

TEST(scopes) {
    T outer = 1;
    {
        long T = 2, uint = 3, min = 4;
        struct tag { long a, b; };
        CHECK(sizeof(T) == 8 && (T) * uint * min == 24 && sizeof(struct tag) == 16);
    }
    typeof(outer) same = min((T)5, 6);
T:  CHECK(sizeof(struct tag) == 1 && same == 5 && __func__[1] == 'c');
}
