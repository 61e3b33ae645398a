int twice(int x) {
    return 2 * x;
}

int mix_up(int x, int how) {
    if (how == 0)
        return x + 1;
    x = (x ^ x >> 3) * 5 + (x ^ x >> 5) * 7 + (x ^ x >> 7) * 9 + (x ^ x >> 9) * 11;
    return (x ^ x >> 4) * 13 + (x ^ x >> 6) * 15 + (x ^ x >> 8) * 17 + (x ^ x >> 10) * 19;
}

__attribute__((noinline)) int apart(int x) {
    return x * x;
}

// A first launch inlines only what adds no code.
// test: quick
// count: call = 2
kernel void first_launch(global int *p) {
    p[0] = twice(p[0]) + twice(p[1]) + mix_up(p[2], 0) + mix_up(p[3], 1);
}

// A constant argument takes its branch away.
// count: call = 0, branch = 0, mul = 0
kernel void constant_argument(global int *p) {
    p[0] = mix_up(p[0], 0) ^ mix_up(p[1], 0);
}

// A pure call is made once, and not at all if nothing needs it.
// count: call = 1
kernel void pure_calls(global int *p, int n) {
    p[0] = apart(n);
    p[1] = apart(n);
    apart(n + 1);
}
