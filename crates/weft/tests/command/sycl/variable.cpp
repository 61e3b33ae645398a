// The host writes and reads a `device_global`. One of this scope needs a program of one module.

#include <cstdio>
#include <sycl/sycl.hpp>

namespace extension = sycl::ext::oneapi::experimental;
extension::device_global<int[2], decltype(extension::properties(extension::device_image_scope))> pair;

int main() {
  sycl::queue queue;
  int values[] = {20, 0};
  queue.copy(values, pair).wait();
  queue.single_task([] { pair[1] = pair[0] + 1; }).wait();
  queue.copy(pair, values).wait();
  std::printf("%d %d\n", values[0], values[1]);
}
