// What the 32 threads of a warp do together.
#pragma once

__WEFT_DEVICE unsigned __weft_lane() {
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

__WEFT_DEVICE unsigned __activemask() {
  unsigned lanes;
  asm volatile("activemask.b32 %0;" : "=r"(lanes));
  return lanes;
}

__WEFT_DEVICE void __syncwarp(unsigned members = ~0u) { asm volatile("bar.warp.sync %0;" ::"r"(members) : "memory"); }

__WEFT_DEVICE unsigned __ballot_sync(unsigned members, int holds) {
  unsigned lanes;
  asm volatile("{ .reg .pred p; setp.ne.s32 p, %1, 0; vote.sync.ballot.b32 %0, p, %2; }"
               : "=r"(lanes) : "r"(holds), "r"(members));
  return lanes;
}
__WEFT_DEVICE int __any_sync(unsigned members, int holds) { return __ballot_sync(members, holds) != 0; }
__WEFT_DEVICE int __all_sync(unsigned members, int holds) { return !__any_sync(members, !holds); }
__WEFT_DEVICE int __uni_sync(unsigned members, int holds) { return __all_sync(members, holds) | !__any_sync(members, holds); }
__WEFT_DEVICE unsigned __ballot(int holds) { return __ballot_sync(__activemask(), holds); }
__WEFT_DEVICE int __any(int holds) { return __any_sync(__activemask(), holds); }
__WEFT_DEVICE int __all(int holds) { return __all_sync(__activemask(), holds); }

// A value of any type moves word by word.
#define __WEFT_SHUFFLE(name, mode, last)                                                           \
  template <class T> __WEFT_DEVICE T name##_sync(unsigned members, T value, int step, int width = 32) { \
    struct Words { unsigned at[(sizeof(T) + 3) / 4]; };                                            \
    Words words = __weft_bits<Words>(value);                                                       \
    for (unsigned &word : words.at)                                                                \
      asm volatile("shfl.sync." mode ".b32 %0, %0, %1, %2, %3;"                                    \
                   : "+r"(word) : "r"(step), "r"((32 - width) << 8 | last), "r"(members));         \
    return __weft_bits<T>(words);                                                                  \
  }                                                                                                \
  template <class T> __WEFT_DEVICE T name(T value, int step, int width = 32) {                     \
    return name##_sync(__activemask(), value, step, width);                                        \
  }
__WEFT_SHUFFLE(__shfl, "idx", 31) __WEFT_SHUFFLE(__shfl_up, "up", 0)
__WEFT_SHUFFLE(__shfl_down, "down", 31) __WEFT_SHUFFLE(__shfl_xor, "bfly", 31)

template <class T> __WEFT_DEVICE unsigned __match_any_sync(unsigned members, T value) {
  unsigned lanes;
  if (sizeof value <= 4)
    asm volatile("match.any.sync.b32 %0, %1, %2;" : "=r"(lanes) : "r"(__weft_bits<unsigned>(value)), "r"(members));
  else
    asm volatile("match.any.sync.b64 %0, %1, %2;" : "=r"(lanes) : "l"(__weft_bits<size_t>(value)), "r"(members));
  return lanes;
}
template <class T> __WEFT_DEVICE unsigned __match_all_sync(unsigned members, T value, int *all) {
  *all = __match_any_sync(members, value) == __ballot_sync(members, 1);
  return *all ? members : 0;
}

#define __WEFT_REDUCE(T, op, type)                                                                 \
  __WEFT_DEVICE T __reduce_##op##_sync(unsigned members, T value) {                                \
    asm volatile("redux.sync." #op type " %0, %0, %1;" : "+r"(value) : "r"(members));              \
    return value;                                                                                  \
  }
__WEFT_REDUCE(int, add, ".s32") __WEFT_REDUCE(int, min, ".s32") __WEFT_REDUCE(int, max, ".s32")
__WEFT_REDUCE(unsigned, add, ".u32") __WEFT_REDUCE(unsigned, min, ".u32") __WEFT_REDUCE(unsigned, max, ".u32")
__WEFT_REDUCE(unsigned, and, ".b32") __WEFT_REDUCE(unsigned, or, ".b32") __WEFT_REDUCE(unsigned, xor, ".b32")
