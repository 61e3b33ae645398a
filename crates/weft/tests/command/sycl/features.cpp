// What SYCL programs can do. This prints every claim that fails, and then "done".

#include <cstdio>
#include <numeric>
#include <sycl/sycl.hpp>
#include <vector>

#define CHECK(...) ((__VA_ARGS__) ? 0 : std::printf("%s:%d: %s\n", __FILE__, __LINE__, #__VA_ARGS__))

constexpr int count = 1024, group_size = 128, total = count * (count - 1) / 2;
const sycl::nd_range<1> groups(count, group_size);

template <class Rule> bool all_are(const int *values, Rule rule) {
  for (int i = 0; i < count; i++)
    if (values[i] != rule(i)) return false;
  return true;
}

// The second kernel waits for the first only because of its accessors.
void buffers(sycl::queue &queue) {
  std::vector<int> values(count), mirrored(count);
  std::iota(values.begin(), values.end(), 0);
  {
    sycl::buffer<int, 2> from(values.data(), {32, 32}), to(mirrored.data(), {32, 32});
    queue.submit([&](sycl::handler &handler) {
      sycl::accessor cells(from, handler, sycl::read_write);
      handler.parallel_for(from.get_range(), [=](sycl::id<2> at) { cells[at] *= 3; });
    });
    queue.submit([&](sycl::handler &handler) {
      sycl::accessor source(from, handler, sycl::read_only);
      sycl::accessor target(to, handler, sycl::write_only, sycl::no_init);
      handler.parallel_for(to.get_range(), [=](sycl::id<2> at) { target[at] = source[at[1]][at[0]]; });
    });
    CHECK(sycl::host_accessor(to, sycl::read_only)[0][1] == 96);
  }
  CHECK(all_are(mirrored.data(), [](int i) { return 3 * (i % 32 * 32 + i / 32); }));
}

void unified_memory(sycl::queue &queue, int *shared) {
  int *device = sycl::malloc_device<int>(count, queue), *host = sycl::malloc_host<int>(count, queue);
  std::iota(host, host + count, 0);
  const sycl::event filled = queue.fill(device, 5, count);
  const sycl::event added = queue.parallel_for(count, filled, [=](sycl::id<1> i) { device[i] += host[i]; });
  queue.copy(device, shared, count, added).wait();
  CHECK(all_are(shared, [](int i) { return i + 5; }));
  CHECK(sycl::get_pointer_type(device + 1, queue.get_context()) == sycl::usm::alloc::device);
  sycl::free(device, queue), sycl::free(host, queue);
}

void local_memory(sycl::queue &queue, int *shared) {
  queue.submit([&](sycl::handler &handler) {
    sycl::local_accessor<int> tile(group_size, handler);
    handler.parallel_for(groups, [=](sycl::nd_item<1> item) {
      tile[item.get_local_id(0)] = item.get_global_id(0);
      sycl::group_barrier(item.get_group());
      shared[item.get_global_id(0)] = tile[group_size - 1 - item.get_local_id(0)];
    });
  }).wait();
  CHECK(all_are(shared, [](int i) { return i ^ (group_size - 1); }));
}

// It counts on every work-item having read `job` before the first takes the next.
void broadcasts(sycl::queue &queue, int *shared) {
  std::fill(shared, shared + count, 0);
  queue.submit([&](sycl::handler &handler) {
    sycl::local_accessor<int> job(1, handler);
    handler.parallel_for(groups, [=](sycl::nd_item<1> item) {
      if (item.get_local_id(0) == 0) job[0] = shared[item.get_global_id(0)];
      sycl::group_barrier(item.get_group());
      for (int own; (own = job[0]) < 5; sycl::group_barrier(item.get_group())) {
        if (item.get_local_id(0) == 0) job[0] = own + 1;
        shared[item.get_global_id(0)] += 1 << own;
      }
    });
  }).wait();
  CHECK(all_are(shared, [](int) { return 31; }));
}

void reductions(sycl::queue &queue, int *shared) {
  double *real = sycl::malloc_shared<double>(1, queue);
  shared[0] = shared[1] = shared[2] = *real = 0;
  queue.parallel_for(sycl::range(count), sycl::reduction(shared, sycl::plus<>()), sycl::reduction(shared + 1, sycl::maximum<>()),
                     [=](sycl::id<1> i, auto &sum, auto &most) { sum += i[0], most.combine(i[0] % 700); }).wait();
  queue.parallel_for(groups, sycl::reduction(real, sycl::plus<>()), [=](sycl::nd_item<1> item, auto &sum) {
    sum += 0.5 * item.get_global_id(0);
    sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>(shared[2]) += 2;
  }).wait();
  CHECK(shared[0] == total && shared[1] == 699 && shared[2] == 2 * count && *real == total / 2);
  sycl::free(real, queue);
}

// Each work-item leaves a bit for each algorithm that was right.
void algorithms(sycl::queue &queue, int *shared) {
  queue.parallel_for(groups, [=](sycl::nd_item<1> item) {
    const sycl::group group = item.get_group();
    const sycl::sub_group warp = item.get_sub_group();
    const int id = item.get_local_id(0), lane = warp.get_local_id();
    const bool claims[] = {
        sycl::reduce_over_group(group, id, sycl::plus<>()) == group_size * (group_size - 1) / 2,
        sycl::exclusive_scan_over_group(group, id, sycl::plus<>()) == id * (id - 1) / 2,
        sycl::group_broadcast(group, 2 * id, 77) == 154,
        sycl::any_of_group(group, id == 100),
        !sycl::all_of_group(group, id != 100),
        warp.get_local_range()[0] == 32,
        sycl::inclusive_scan_over_group(warp, 0.5f, sycl::plus<>()) == 0.5f * (lane + 1),
        sycl::permute_group_by_xor(warp, id, 3) == (id ^ 3),
        sycl::select_from_group(warp, id, 9) == id - lane + 9,
    };
    int bits = 0;
    for (bool holds : claims) bits = 2 * bits + holds;
    shared[item.get_global_id(0)] = bits;
  }).wait();
  CHECK(all_are(shared, [](int) { return 0x1ff; }));
}

int main() {
  sycl::queue queue;
  int *shared = sycl::malloc_shared<int>(count, queue);
  buffers(queue), unified_memory(queue, shared), local_memory(queue, shared);
  broadcasts(queue, shared), reductions(queue, shared), algorithms(queue, shared);
  sycl::free(shared, queue);
  std::puts("done");
}
