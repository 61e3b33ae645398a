// Decodes and encodes one texel of an image.
//
// Every branch here is on the format, so none is left once the format is known. A texel is moved
// as whole 32-bit words where it has them, because a load or a store is what costs most when
// neighbouring work-items do not touch neighbouring texels.

#define FORMAT uint order, uint type, uint bytes

uint4 __weft_load_channels(uint type, uint bytes, const global uchar *texel, uint mask);
void __weft_store_channels(FORMAT, global uchar *texel, uint4 colour);
uint4 __weft_arrange_channels(uint order, uint4 stored, uint one);
uint4 __weft_read_integer_texel(FORMAT, const global uchar *texel, uint mask);
float4 __weft_read_float_texel(FORMAT, const global uchar *texel, uint mask);

// Where a texel of a read-only 2-D image is, for a back end that can fetch it by other means than
// its address. A texel of a linear filter may be `corner` 0 to 3, row by row, of the square whose
// first texel is at `left` and `top` before clamping; for any other, `corner` is negative.
#define PLACE const constant void *image, int x, int y, int corner, float left, float top

// A set of channel types or orders is a bit mask, which is tested without branching.
#define BIT(member) (1u << (member & 31))
#define IS(member, set) ((BIT(member) & (set)) != 0)
#define SRGB_ORDERS (BIT(CLK_sRGB) | BIT(CLK_sRGBx) | BIT(CLK_sRGBA) | BIT(CLK_sBGRA))
#define BYTE_TYPES \
    (BIT(CLK_UNORM_INT8) | BIT(CLK_SNORM_INT8) | BIT(CLK_SIGNED_INT8) | BIT(CLK_UNSIGNED_INT8))
#define WORD_TYPES (BIT(CLK_FLOAT) | BIT(CLK_SIGNED_INT32) | BIT(CLK_UNSIGNED_INT32))
#define SIGNED_TYPES \
    (BIT(CLK_SNORM_INT8) | BIT(CLK_SNORM_INT16) | BIT(CLK_SIGNED_INT8) | BIT(CLK_SIGNED_INT16))
#define TEN_BIT_TYPES (BIT(CLK_UNORM_INT_101010) | BIT(CLK_UNORM_INT_101010_2))
#define PACKED_TYPES (BIT(CLK_UNORM_SHORT_565) | BIT(CLK_UNORM_SHORT_555) | TEN_BIT_TYPES)

// The widths of the channels of a packed type: alpha, if any, is lowest, then blue, green and red.
// Red is as wide as blue.
#define ALPHA_BITS(type) (type == CLK_UNORM_INT_101010_2 ? 2u : 0u)
#define BLUE_BITS(type) (IS(type, TEN_BIT_TYPES) ? 10u : 5u)
#define GREEN_BITS(type) (type == CLK_UNORM_SHORT_565 ? 6u : BLUE_BITS(type))
#define ONES(bits) ((1u << (bits)) - 1)

// The stored value that stands for 1.0 in a normalised type that is not packed.
#define UNIT(type) \
    (IS(type, BYTE_TYPES) ? (type == CLK_UNORM_INT8 ? 255.0f : 127.0f) \
                          : (type == CLK_UNORM_INT16 ? 65535.0f : 32767.0f))

//@ __weft_load_channels
// The channels in the order of memory, each extended to 32 bits. A packed texel comes whole, as the
// first. `mask` is all ones, or zero for the border: a texel of zeros is exactly its colour.
uint4 __weft_load_channels(uint type, uint bytes, const global uchar *texel, uint mask) {
    const global uint *words = (const global uint *)texel;
    uint a, b = 0, c = 0, d = 0;
    if (bytes == 1) {
        a = *texel;
    } else if (bytes == 2) {
        a = *(const global ushort *)texel;
    } else if (bytes == 3) {
        a = texel[0] | texel[1] << 8 | texel[2] << 16;
    } else {
        a = words[0];
        if (bytes > 4)
            b = words[1] & mask;
        if (bytes > 8) {
            c = words[2] & mask;
            d = words[3] & mask;
        }
    }
    a &= mask;
    if (IS(type, WORD_TYPES | PACKED_TYPES))
        return (uint4)(a, b, c, d);

    uint4 channels;
    uint sign;
    if (IS(type, BYTE_TYPES)) {
        channels = (uint4)(a & 0xFF, (a >> 8) & 0xFF, (a >> 16) & 0xFF, a >> 24);
        sign = 0x80;
    } else {
        channels = (uint4)(a & 0xFFFF, a >> 16, b & 0xFFFF, b >> 16);
        sign = 0x8000;
    }
    if (IS(type, SIGNED_TYPES))
        return (channels ^ sign) - sign;
    return channels;
}

//@ __weft_arrange_channels
// From the order of memory to red, green, blue and alpha.
uint4 __weft_arrange_channels(uint order, uint4 stored, uint one) {
    if (IS(order, BIT(CLK_RGBA) | BIT(CLK_sRGBA)))
        return stored;
    if (IS(order, BIT(CLK_R) | BIT(CLK_Rx) | BIT(CLK_DEPTH)))
        return (uint4)(stored.x, 0, 0, one);
    if (IS(order, BIT(CLK_RG) | BIT(CLK_RGx)))
        return (uint4)(stored.xy, 0, one);
    if (IS(order, BIT(CLK_sRGB) | BIT(CLK_sRGBx)))
        return (uint4)(stored.xyz, one);
    if (IS(order, BIT(CLK_BGRA) | BIT(CLK_sBGRA)))
        return stored.zyxw;
    if (order == CLK_ARGB)
        return stored.yzwx;
    if (order == CLK_ABGR)
        return stored.wzyx;
    if (order == CLK_A)
        return (uint4)(0, 0, 0, stored.x);
    if (order == CLK_RA)
        return (uint4)(stored.x, 0, 0, stored.y);
    return (uint4)(stored.xxx, order == CLK_INTENSITY ? stored.x : one);
}

//@ __weft_fetch_integer_texel
uint4 __weft_fetch_integer_texel(FORMAT, const global uchar *texel, uint mask, PLACE) {
    return __weft_read_integer_texel(order, type, bytes, texel, mask);
}

//@ __weft_fetch_float_texel
float4 __weft_fetch_float_texel(FORMAT, const global uchar *texel, uint mask, PLACE) {
    return __weft_read_float_texel(order, type, bytes, texel, mask);
}

//@ __weft_read_integer_texel
uint4 __weft_read_integer_texel(FORMAT, const global uchar *texel, uint mask) {
    return __weft_arrange_channels(order, __weft_load_channels(type, bytes, texel, mask), 1);
}

//@ __weft_read_float_texel __weft_decode_float_texel
// Undoes the sRGB curve. The power 2.4 is the square times the fifth root of the square, which
// Newton's method finds from the power 3/8.
static float from_srgb(float encoded) {
    float base = (encoded + 0.055f) / (1.0f + 0.055f), square = base * base;
    float root = sqrt(sqrt(base * sqrt(base)));
    for (int step = 0; step < 3; step++)
        root += 0.2f * (square / ((root * root) * (root * root)) - root);
    return encoded <= 0.04045f ? encoded * (1.0f / 12.92f) : square * root;
}

float4 __weft_decode_float_texel(uint order, uint type, uint4 stored) {
    if (IS(type, PACKED_TYPES)) {
        uint alpha = ALPHA_BITS(type), blue = BLUE_BITS(type), green = GREEN_BITS(type);
        uint rgb = stored.x >> alpha;
        uint4 unit = (uint4)(ONES(blue), ONES(green), ONES(blue), 3);
        uint4 fields = (uint4)(rgb >> (blue + green), rgb >> blue, rgb, alpha ? stored.x : 3);
        return convert_float4(as_int4(fields & unit)) / convert_float4(as_int4(unit));
    }

    float4 channels = as_float4(stored);
    if (type == CLK_HALF_FLOAT) {
        channels = convert_float4(as_half4(convert_ushort4(stored)));
    } else if (type != CLK_FLOAT) {
        channels = convert_float4(as_int4(stored)) * (1.0f / UNIT(type));
        if (IS(type, SIGNED_TYPES))
            channels = max(channels, -1.0f);
        if (IS(order, SRGB_ORDERS))
            channels.xyz =
                (float3)(from_srgb(channels.x), from_srgb(channels.y), from_srgb(channels.z));
    }
    return as_float4(__weft_arrange_channels(order, as_uint4(channels), as_uint(1.0f)));
}

float4 __weft_read_float_texel(FORMAT, const global uchar *texel, uint mask) {
    return __weft_decode_float_texel(order, type, __weft_load_channels(type, bytes, texel, mask));
}

//@ __weft_store_channels
// Stores the low bits of red, green, blue and alpha. A packed texel comes whole, as red.
void __weft_store_channels(FORMAT, global uchar *texel, uint4 colour) {
    uint4 stored = colour;
    if (order == CLK_BGRA)
        stored = colour.zyxw;
    else if (order == CLK_ARGB)
        stored = colour.wxyz;
    else if (order == CLK_ABGR || order == CLK_A)
        stored = colour.wzyx;
    else if (order == CLK_RA)
        stored.y = colour.w;

    if (IS(type, BYTE_TYPES)) {
        stored.xyz &= 0xFF;
        stored.x |= stored.y << 8 | stored.z << 16 | stored.w << 24;
    } else if (!IS(type, WORD_TYPES | PACKED_TYPES)) {
        stored.xy = (stored.xz & 0xFFFF) | stored.yw << 16;
    }

    global uint *words = (global uint *)texel;
    if (bytes == 1) {
        *texel = stored.x;
    } else if (bytes == 2) {
        *(global ushort *)texel = stored.x;
    } else if (bytes == 4) {
        words[0] = stored.x;
    } else if (bytes == 8) {
        vstore2(stored.xy, 0, words);
    } else {
        vstore4(stored, 0, words);
    }
}

//@ __weft_write_integer_texel
void __weft_write_integer_texel(FORMAT, global uchar *texel, uint4 colour) {
    uint greatest = IS(type, BYTE_TYPES) ? 0xFF : 0xFFFF;
    if (IS(type, SIGNED_TYPES))
        colour = as_uint4(clamp(as_int4(colour), ~(int)(greatest >> 1), (int)(greatest >> 1)));
    else if (!IS(type, WORD_TYPES))
        colour = min(colour, greatest);
    __weft_store_channels(order, type, bytes, texel, colour);
}

//@ __weft_write_float_texel
void __weft_write_float_texel(FORMAT, global uchar *texel, float4 colour) {
    uint4 stored = as_uint4(colour);
    if (type == CLK_HALF_FLOAT) {
        stored = convert_uint4(as_ushort4(convert_half4(colour)));
    } else if (type != CLK_FLOAT) {
        uint alpha = ALPHA_BITS(type), blue = BLUE_BITS(type), green = GREEN_BITS(type);
        float4 unit = UNIT(type);
        float least = 0.0f;
        if (IS(type, PACKED_TYPES)) {
            unit = convert_float4((int4)(ONES(blue), ONES(green), ONES(blue), ONES(alpha)));
        } else if (IS(type, SIGNED_TYPES)) {
            colour = select(colour, 0.0f, isnan(colour));
            least = -(unit.x + 1.0f) / unit.x;
        }
        // `max` gives its first operand for a NaN.
        colour = min(max((float4)least, colour), 1.0f) * unit;
        // The sum has no room for a fraction, so its low 16 bits are the rounded number.
        stored = as_uint4(colour + 0x1.8p23f);
        if (IS(type, PACKED_TYPES)) {
            stored &= 0xFFFF;
            stored.x = ((stored.x << green | stored.y) << blue | stored.z) << alpha | stored.w;
        }
    }
    __weft_store_channels(order, type, bytes, texel, stored);
}
