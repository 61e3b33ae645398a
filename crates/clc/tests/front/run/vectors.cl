// Vector literals, components and operators.

TEST(literals) {
    float2 pair = (float2)(1, 2.5f);
    SAME((float8)(pair, 3, (float3)(4), pair.yx), (float8)(1, 2.5f, 3, 4, 4, 4, 2.5f, 1));
    SAME((int4)7.9f, (int4){ 7, 7, 7, 7 });
    SAME((int4)(int)(2.5f), (int4)(2, 2, 2, 2));
    SAME((uchar2)true, (uchar2)(255));
    CHECK((int4)(1, 2, 3, 4).z == 3 && (int2)((zero, 5)).y == 5);
    SAME((float2)((float4)(1, 2, 3, 4)).zw, (float2)(3, 4));
    float3 none = { 0 }, mixed = { pair, 9 }, spread = 4;
    SAME(none + mixed + spread, (float3)(5, 6.5f, 13));
}

TEST(reading_components) {
    int16 v = (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15) + zero;
    SAME(v.sFa0, (int3)(15, 10, 0));
    SAME(v.hi.even.wzyx, (int4)(14, 12, 10, 8));
    SAME((v + 1).odd.lo.abgr, (int4)(8, 6, 4, 2));
    SAME(v.s12.xxyyxxyy, (int8)(1, 1, 2, 2, 1, 1, 2, 2));
    CHECK(v.s456.hi.x == 6 && v.s456.even.y == 6 && (v.s456 + 1).odd.x == 6);
    CHECK(v[9 + zero] == 9 && (v * 2)[3 + zero] == 6 && v.s73[1 + zero] == 3);
    CHECK(vec_step(int3) == 4 && vec_step(v.lo) == 8 && vec_step(char) == 1 && sizeof v.xyz == 16);
}

TEST(writing_components) {
    int4 v = (int4)(1, 2, 3, 4);
    v.wx = v.xw;
    SAME(v, (int4)(4, 2, 3, 1));
    v.hi.yx += (int2)(10, 20);
    v.y++;
    v[zero] = 0;
    SAME(v, (int4)(0, 3, 23, 11));
    v.odd = 5;
    SAME(v, (int4)(0, 5, 23, 5));
    global int4 *cell = (global int4 *)(report + 512);
    *cell = 9;
    cell->xyz = (int3)(1);
    SAME(*cell, (int4)(1, 1, 1, 9));
}

TEST(operators) {
    uchar4 bytes = (uchar4)(1, 100, 200, 255);
    SAME(bytes + bytes, (uchar4)(2, 200, 144, 254));
    SAME(bytes << 9, bytes * (uchar)2);
    SAME(bytes >> (int4)(0, 1, 2, 11), (uchar4)(1, 50, 50, 31));
    SAME(bytes + 1, (uchar4)(2, 101, 201, 0));
    SAME(bytes > (uchar)100, (char4)(0, 0, -1, -1));
    SAME(!(double2)(0, 2), (long2)(-1, 0));
    SAME((half2)(1, 2) * 2 == (half2)(2, 3), (short2)(-1, 0));
    SAME((float2)(0, 1) || (float2)(0, 0), (int2)(0, -1));
    SAME((int2)(0, 3) && 2, (int2)(0, -1));
    SAME(10 - -(int2)(1, 2) % 2, (int2)(11, 10));
    SAME(bytes++, (uchar4)(1, 100, 200, 255));
    SAME(~bytes, (uchar4)(253, 154, 54, 255));
}

TEST(selection_tests_the_top_bit) {
    int4 test = (int4)(1, -1, 0, INT_MIN) + zero;
    SAME(test ? (float4)(1) : 2, (float4)(2, 1, 2, 1));
    SAME(test ? 1 : 2, (int4)(2, 1, 2, 1));
    SAME(zero ? test : 7, (int4)(7));
}

TEST(reinterpretation) {
    uint word = 0x04030201 + zero;
    SAME(as_uchar4(word), (uchar4)(1, 2, 3, 4));
    CHECK(as_ulong((ushort4)(1, 2, 3, 0x8000)) == 0x8000000300020001 && as_int(-1.0f) == 0xbf800000);
    SAME(as_float2(1.0 + zero), (float2)(0, 1.875f));
    SAME(as_int3((float4)(1, 2, 0, 9)), (int3)(0x3f800000, 0x40000000, 0));
    SAME(as_short8((int3)(-1, 1, 0x20000)).lo, (short4)(-1, -1, 1, 0));
    CHECK(as_size_t(report) == (size_t)report);
}

TEST(a_lane_of_components_is_an_object) {
    int4 v = (int4)(1, 2, 3, 4);
    v.zw[1] = 9;
    v.wzyx[zero + 2] += 5;
    v.odd[zero]++;
    SAME(v, (int4)(1, 8, 3, 9));
    CHECK(v.wx[zero] == 9 && (v + 1).zy[zero + 1] == 9);
}
