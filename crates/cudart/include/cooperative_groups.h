// Cooperative groups: the block, its tiles of up to 32 threads, and the active threads of a warp. The
// grid can only be counted.
#pragma once

#include "cuda_runtime.h"

namespace cooperative_groups {

#define __WEFT_MEMBER __device__ __forceinline__ __attribute__((nodebug))

struct thread_block {
  __WEFT_DEVICE void sync() { __syncthreads(); }
  __WEFT_DEVICE unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  __WEFT_DEVICE unsigned num_threads() { return size(); }
  __WEFT_DEVICE unsigned thread_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
  __WEFT_DEVICE dim3 group_index() { return blockIdx; }
  __WEFT_DEVICE dim3 thread_index() { return threadIdx; }
  __WEFT_DEVICE dim3 group_dim() { return blockDim; }
  __WEFT_DEVICE dim3 dim_threads() { return blockDim; }
};

struct grid_group {
  __WEFT_DEVICE unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  __WEFT_DEVICE unsigned long long block_rank() { return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
  __WEFT_DEVICE unsigned long long size() { return num_blocks() * thread_block::size(); }
  __WEFT_DEVICE unsigned long long num_threads() { return size(); }
  __WEFT_DEVICE unsigned long long thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
  __device__ void sync() const __attribute__((unavailable("Weft cannot synchronise a whole grid")));
};

template <unsigned Size, class Parent = void> struct thread_block_tile;

template <unsigned Size> struct thread_block_tile<Size, void> {
  static_assert(Size > 0 && Size <= 32 && (Size & (Size - 1)) == 0, "Weft's tiles have 1, 2, 4, 8, 16 or 32 threads");
  unsigned __parent_rank, __parent_size;

  __WEFT_DEVICE unsigned __first() { return thread_block::thread_rank() % 32 / Size * Size; }
  __WEFT_DEVICE unsigned __members() { return ~0u >> (32 - Size) << __first(); }
  __WEFT_DEVICE void sync() { __syncwarp(__members()); }
  __WEFT_DEVICE constexpr unsigned size() { return Size; }
  __WEFT_DEVICE constexpr unsigned num_threads() { return Size; }
  __WEFT_DEVICE unsigned thread_rank() { return thread_block::thread_rank() % Size; }
  __WEFT_MEMBER unsigned meta_group_rank() const { return __parent_rank / Size; }
  __WEFT_MEMBER unsigned meta_group_size() const { return (__parent_size + Size - 1) / Size; }
  __WEFT_DEVICE unsigned ballot(int holds) { return __ballot_sync(__members(), holds) >> __first(); }
  __WEFT_DEVICE int any(int holds) { return __any_sync(__members(), holds); }
  __WEFT_DEVICE int all(int holds) { return __all_sync(__members(), holds); }
  template <class T> __WEFT_DEVICE T shfl(T value, int rank) { return __shfl_sync(__members(), value, rank, Size); }
  template <class T> __WEFT_DEVICE T shfl_up(T value, int step) { return __shfl_up_sync(__members(), value, step, Size); }
  template <class T> __WEFT_DEVICE T shfl_down(T value, int step) { return __shfl_down_sync(__members(), value, step, Size); }
  template <class T> __WEFT_DEVICE T shfl_xor(T value, int bits) { return __shfl_xor_sync(__members(), value, bits, Size); }
  template <class T> __WEFT_DEVICE unsigned match_any(T value) { return __match_any_sync(__members(), value) >> __first(); }
};

template <unsigned Size, class Parent> struct thread_block_tile : thread_block_tile<Size, void> {};

struct coalesced_group {
  unsigned __members;

  __WEFT_MEMBER void sync() const { __syncwarp(__members); }
  __WEFT_MEMBER unsigned size() const { return __popc(__members); }
  __WEFT_MEMBER unsigned num_threads() const { return size(); }
  __WEFT_MEMBER unsigned thread_rank() const { return __popc(__members & ((1u << thread_block::thread_rank() % 32) - 1)); }
  __WEFT_MEMBER int any(int holds) const { return __any_sync(__members, holds); }
  __WEFT_MEMBER int all(int holds) const { return __all_sync(__members, holds); }
  __WEFT_MEMBER unsigned ballot(int holds) const {
    unsigned lanes = __ballot_sync(__members, holds), ranks = 0;
    for (; lanes; lanes &= lanes - 1) ranks |= 1u << __popc(__members & ((lanes & -lanes) - 1));
    return ranks;
  }
  template <class T> __WEFT_MEMBER T shfl(T value, unsigned rank) const {
    unsigned rest = __members;
    for (rank %= size(); rank > 0; rank--) rest &= rest - 1;
    return __shfl_sync(__members, value, __ffs(rest) - 1);
  }
  template <class T> __WEFT_MEMBER T shfl_up(T value, unsigned step) const { return shfl(value, thread_rank() - (step <= thread_rank() ? step : 0)); }
  template <class T> __WEFT_MEMBER T shfl_down(T value, unsigned step) const { return shfl(value, thread_rank() + (step < size() - thread_rank() ? step : 0)); }
};

// Any of these within a block, chosen at run time. The block itself has no members.
struct thread_group {
  coalesced_group __part;

  __WEFT_MEMBER thread_group(thread_block) : __part{0} {}
  __WEFT_MEMBER thread_group(coalesced_group part) : __part(part) {}
  template <unsigned Size> __WEFT_MEMBER thread_group(const thread_block_tile<Size, void> &tile) : __part{tile.__members()} {}
  __WEFT_MEMBER void sync() const { __part.__members ? __part.sync() : thread_block::sync(); }
  __WEFT_MEMBER unsigned size() const { return __part.__members ? __part.size() : thread_block::size(); }
  __WEFT_MEMBER unsigned num_threads() const { return size(); }
  __WEFT_MEMBER unsigned thread_rank() const { return __part.__members ? __part.thread_rank() : thread_block::thread_rank(); }
};

__WEFT_DEVICE thread_block this_thread_block() { return {}; }
__WEFT_DEVICE grid_group this_grid() { return {}; }
__WEFT_DEVICE coalesced_group coalesced_threads() { return {__activemask()}; }
template <class Group> __WEFT_DEVICE void sync(const Group &group) { group.sync(); }

template <unsigned Size, class Parent> __WEFT_DEVICE thread_block_tile<Size, Parent> tiled_partition(const Parent &parent) {
  thread_block_tile<Size, Parent> tile;
  tile.__parent_rank = parent.thread_rank(), tile.__parent_size = parent.size();
  return tile;
}

template <class Label> __WEFT_DEVICE coalesced_group labeled_partition(thread_group parent, Label label) {
  return {__match_any_sync(parent.__part.__members ?: ~0u, label)};
}
__WEFT_DEVICE coalesced_group binary_partition(thread_group parent, bool label) { return labeled_partition(parent, label); }
__WEFT_DEVICE coalesced_group tiled_partition(thread_group parent, unsigned size) { return labeled_partition(parent, parent.thread_rank() / size); }

#define __WEFT_OPERATION(name, value)                                                              \
  template <class T> struct name { __WEFT_MEMBER T operator()(T x, T y) const { return value; } };
__WEFT_OPERATION(plus, x + y) __WEFT_OPERATION(less, y < x ? y : x) __WEFT_OPERATION(greater, x < y ? y : x)
__WEFT_OPERATION(bit_and, x & y) __WEFT_OPERATION(bit_or, x | y) __WEFT_OPERATION(bit_xor, x ^ y)

template <unsigned Size, class T, class Operation>
__WEFT_DEVICE T reduce(const thread_block_tile<Size, void> &tile, T value, Operation combine) {
  for (unsigned step = Size / 2; step > 0; step /= 2) value = combine(value, tile.shfl_xor(value, step));
  return value;
}

template <class Group, class T, class Operation = plus<T>> __WEFT_DEVICE T inclusive_scan(const Group &group, T value, Operation combine = {}) {
  for (unsigned step = 1; step < group.size(); step *= 2) {
    const T earlier = group.shfl_up(value, step);
    if (group.thread_rank() >= step) value = combine(earlier, value);
  }
  return value;
}
template <class Group, class T, class Operation = plus<T>> __WEFT_DEVICE T exclusive_scan(const Group &group, T value, Operation combine = {}) {
  const T earlier = group.shfl_up(inclusive_scan(group, value, combine), 1);
  return group.thread_rank() ? earlier : T();
}
template <class T, class Operation> __WEFT_DEVICE T reduce(const coalesced_group &group, T value, Operation combine) {
  return group.shfl(inclusive_scan(group, value, combine), group.size() - 1);
}

} // namespace cooperative_groups
