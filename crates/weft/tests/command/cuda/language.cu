// What kernels can do. `n` is 3 and `x` is 0.5, which the compiler cannot know.

#include <algorithm>
#include <cmath>
#include <complex>
#include <cooperative_groups.h>
#include <cuda_fp8.h>

#include "check.h"

namespace cg = cooperative_groups;

struct Shape {
  virtual __device__ int area(int side) const = 0;
};
struct Square : Shape {
  __device__ int area(int side) const override { return side * side; }
};
struct Line : Shape {
  __device__ int area(int) const override { return 0; }
};

// Headers that also serve plain C++ ask for the compiler by this name.
#ifdef __NVCC__
#define BOTH __host__ __device__
#endif
BOTH bool near(double got, double wanted, double error) { return fabs(got - wanted) <= error; }

struct Mixed {
  char tag;
  double weight;
  short parts[5];
};

__device__ __attribute__((noinline)) int measure(const Shape &shape, int side) { return shape.area(side); }
__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __attribute__((noinline)) Mixed doubled(Mixed mixed, int at) {
  mixed.weight *= 2, mixed.parts[at] *= 2;
  return mixed;
}
__device__ const char *const names[] = {"zero", "one", "two", "three"};

__global__ void calls(int n, Mixed mixed, bool flag, float4 vector) {
  CHECK(measure(Square(), n) == 9 && measure(Line(), n) == 0);
  CHECK(fibonacci(n + 7) == 55);
  CHECK(doubled(mixed, n).parts[n] == 8 && doubled(mixed, n).weight == 3 && mixed.parts[n] == 4);
  CHECK(flag && mixed.tag == 'm' && vector.w == 4 && names[n][1] == 'h');
  CHECK((unsigned long long)(((unsigned __int128)n << 63) * n >> 64) == 4);
  int table[16];
  for (int i = 0; i < 16; i++) table[i * n % 16] = i;
  CHECK(table[n + 3] == 2 && std::max(n, 2) == 3 && min(n, 2u) == 2);
  printf("%s %5.2f %lld %c\n", names[n], vector.y, -(1ll << 40) * n, 'a' + n);
}

__global__ void maths(float x, int n) {
  CHECK(near(sinf(x), 0.479425538604203, 1e-7) && near(std::exp((double)x), 1.6487212707001282, 1e-15));
  CHECK(near(std::pow(x, n), 0.125, 1e-15) && near(log(n), 1.0986122886681098, 1e-15));
  CHECK(near(__expf(x), 1.6487212707, 1e-5) && near(rsqrtf(x), 1.41421356237, 1e-6));
  CHECK(roundf(x) == 1 && rintf(x) == 0 && fmodf(n, 2) == 1 && isnan(sqrtf(-x)) && fminf(NAN, x) == x);
  int exponent;
  CHECK(frexpf(n, &exponent) == 0.75f && exponent == 2);
  CHECK(__fadd_ru(x, 1e-30f) == nextafterf(x, 1) && __fadd_rd(x, 1e-30f) == x);
  CHECK(__float2int_ru(x) == 1 && __float2uint_rz(-n * x) == 0 && __saturatef(n) == 1);
  CHECK(__popc(n) == 2 && __clz(n) == 30 && __brev(n) == 3u << 30 && __byte_perm(n, 7, 0x1140) == 0x703);
  CHECK(std::complex<float>(x, n) * std::complex<float>(n, x) / std::complex<float>(0, x) == 18.5f);
  half h = x;
  CHECK(__half_as_ushort(h * h + h) == 0x3a00 && __hfma2({h, h}, {h, n}, {n, h}).y == 2.0f);
  CHECK(__bfloat162float(__float2bfloat16(256 + n)) == 260);
  const __nv_bfloat16 root = 14 + n, tiny = 1e-30f;
  CHECK((float)__hfma(root, root, tiny) == 290 && (float)__hfma(root, root, -tiny) == 288);
  CHECK((float)__hfma(-root, root, -tiny) == -290 && __sad(-2000000000, 600000000 * n, 0) == 3.8e9);
}

__global__ void extras(double x, int n) {
  const long long start = clock64();
  CHECK(near(erfinv(x / 2), 0.2253120550121781, 2e-16) && near(erfcinv(1e-100 * x), 15.088511312451349, 1e-14));
  CHECK(near(normcdfinv(x + 0.475), 1.959963984540054, 2e-15) && near(erfcx(20 * x), 0.05614099274382259, 1e-16));
  CHECK(__dadd_ru(x, 1e-30) == nextafter(x, 1.0) && __dadd_rz(x, -1e-30) == nextafter(x, 0.0));
  CHECK(nextafter(__ddiv_rd(1, n), 1.0) == __ddiv_ru(1, n) && __dmul_rd(x, n) == 1.5);
  CHECK(__vaddus4(0xfe01, 0x0101 * n) == 0xff04 && __vcmplts2(0xffff0000 + n, 1) == 0xffff0000);
  CHECK(__vsads4(0x80, n) == 131 && __viaddmax_s32_relu(-n, 1, -7) == 0);
  CHECK(__half_as_ushort(__float2half_ru(x + 1e-6)) == 0x3801 && __half2int_rd(half(-x)) == -1);
  CHECK(__nv_fp8_e4m3(1000 * x).__x == 0x7e && (float)__nv_fp8_e5m2(n + x + 0.2) == 3.5f);
  int low_bits;
  CHECK(remquo(-10 - x, (double)n, &low_bits) == 1.5 && low_bits == -4);
  CHECK(clock64() >= start && start != 0);
}

// The host's library has these too.
#define BESSEL(x) {j0(x), j1(x), jn(7, x), y0(x), y1(x), yn(3, x)}
__global__ void bessel(double x, double *found) {
  const double values[] = BESSEL(x);
  memcpy(found, values, sizeof values);
}

// It counts on the warp running in step.
__global__ void reverse() {
  __shared__ int places[32];
  places[threadIdx.x] = threadIdx.x;
  CHECK(places[31 - threadIdx.x] == 31 - threadIdx.x);
}

// It counts on every warp having read `job` before the first thread fetches another.
__global__ void deal(int *next, int *sums) {
  __shared__ int job;
  if (threadIdx.x == 0) job = atomicAdd(next, 1);
  __syncthreads();
  while (job < 5) {
    sums[threadIdx.x] += 1 << job;
    if (threadIdx.x == 0) job = atomicAdd(next, 1);
    __syncthreads();
  }
}

struct Totals {
  int count, largest;
  unsigned ring;
  unsigned long long wide;
  float real;
  double precise;
  half narrow[2];
};

__global__ void atomics(Totals *totals) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  atomicAdd(&count, 1);
  atomicMax(&totals->largest, (int)threadIdx.x), atomicInc(&totals->ring, 6), atomicAdd(&totals->wide, 1ull << 33);
  atomicAdd(&totals->real, 0.5f), atomicAdd(&totals->precise, 0.25), atomicAdd(&totals->narrow[1], half(1));
  CHECK(__syncthreads_count(threadIdx.x % 4 == 0) == 16);
  if (threadIdx.x == 0) atomicAdd(&totals->count, count);
}

__global__ void warps() {
  const int id = threadIdx.x, lane = id % 32;
  CHECK(__shfl_sync(~0u, id, 5) == id - lane + 5 && __shfl_xor_sync(~0u, 0.5 * id, 1) == 0.5 * (id ^ 1));
  CHECK(__shfl_up_sync(~0u, id, 2, 8) == (id % 8 < 2 ? id : id - 2));
  CHECK(__ballot_sync(~0u, id % 2) == 0xaaaaaaaa && __match_any_sync(~0u, id / 16) == 0xffffu << (lane & 16));
  CHECK(__any_sync(~0u, lane == 7) && !__all_sync(~0u, lane != 7) && __shfl_down_sync(~0u, id, 31) == (lane ? id : id + 31));
  auto tile = cg::tiled_partition<4>(cg::this_thread_block());
  CHECK(cg::reduce(tile, id, cg::plus<int>()) == id / 4 * 16 + 6 && tile.meta_group_rank() == id / 4);
  if (lane % 8 == 1) CHECK(cg::coalesced_threads().thread_rank() == lane / 8);
  const auto odd = cg::binary_partition(cg::tiled_partition<32>(cg::this_thread_block()), id % 2);
  CHECK(cg::exclusive_scan(odd, 2) == lane / 2 * 2 && cg::this_grid().thread_rank() == id);
}

// The last block to arrive adds up what all have left.
__global__ void relay(int4 *parts, unsigned *arrived) {
  __shared__ int own[2];
  const cg::thread_block block = cg::this_thread_block();
  own[block.thread_rank()] = blockIdx.x + block.thread_rank();
  block.sync();
  if (block.thread_rank() > 0) return;
  parts[blockIdx.x] = make_int4(own[0], own[1], 0, 0);
  __threadfence();
  if (atomicInc(arrived, ~0u) < gridDim.x - 1) return;
  for (unsigned i = 0; i < gridDim.x; i++) parts[0].w += ((volatile int4 *)parts)[i].y;
}

__device__ __attribute__((noinline)) int *dynamic_words() {
  extern __shared__ int words[];
  return words;
}

// Some threads return before a barrier.
__global__ void sum(int *total) {
  int *partial = dynamic_words();
  const int id = threadIdx.x;
  if (id >= 64) return;
  partial[id] = id;
  __syncthreads();
  if (id >= 32) return;
  for (int step = 32; step > 0; step /= 2) {
    const int both = partial[id] + partial[id + step];
    __syncwarp();
    partial[id] = both;
    __syncwarp();
  }
  if (id == 0) *total = partial[0];
}

int main() {
  calls<<<1, 1>>>(3, {'m', 1.5, {1, 2, 3, 4, 5}}, true, make_float4(1, 2, 3, 4));
  maths<<<1, 1>>>(0.5f, 3);
  extras<<<1, 1>>>(0.5, 3);
  reverse<<<1, 32>>>();
  double *found = managed<double>(6);
  for (double x : {0.01, 2.5, 19.9, 20.1, 300.0}) {
    bessel<<<1, 1>>>(x, found);
    finish();
    const double wanted[] = BESSEL(x);
    for (int i = 0; i < 6; i++) CHECK(fabs(found[i] - wanted[i]) < 1e-14 * fmax(1, fabs(wanted[i])));
  }
  warps<<<1, 64>>>();
  Totals *totals = managed<Totals>(1);
  atomics<<<3, 64>>>(totals);
  int *total = managed<int>(1);
  sum<<<1, 96, 64 * sizeof(int)>>>(total);
  int4 *parts = managed<int4>(5);
  relay<<<5, 2>>>(parts, managed<unsigned>(1));
  int *sums = managed<int>(96);
  deal<<<1, 96>>>(managed<int>(1), sums);
  finish();
  CHECK(parts[0].w == 15 && std::count(sums, sums + 96, 31) == 96);
  CHECK(totals->count == 192 && totals->largest == 63 && totals->ring == 192 % 7 && totals->wide == 192ull << 33);
  CHECK(totals->real == 96 && totals->precise == 48 && totals->narrow[1] == 192.0f && totals->narrow[0] == 0.0f);
  CHECK(*total == 2016);
  CHECK(__half_as_ushort(65519.0) == 0x7bff && __half_as_ushort(65520.0) == 0x7c00 && (float)half(1e-7) == 0x1p-23);
  puts("done");
}
