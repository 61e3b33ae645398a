// Adds two vectors in SYCL: once in buffers, and once in memory that the host shares.

#include <cstdio>
#include <numeric>
#include <sycl/sycl.hpp>
#include <vector>

int main() {
    constexpr size_t count = 1000;
    sycl::queue queue;
    std::vector<int> a(count), b(count, 7), sums(count);
    std::iota(a.begin(), a.end(), 0);
    {
        // The buffers write their contents back when they go out of scope.
        sycl::buffer a_buffer(a), b_buffer(b), sum_buffer(sums);
        queue.submit([&](sycl::handler &handler) {
            sycl::accessor x(a_buffer, handler, sycl::read_only);
            sycl::accessor y(b_buffer, handler, sycl::read_only);
            sycl::accessor sum(sum_buffer, handler, sycl::write_only, sycl::no_init);
            handler.parallel_for(count, [=](sycl::id<1> i) { sum[i] = x[i] + y[i]; });
        });
    }

    int *x = sycl::malloc_shared<int>(count, queue), *y = sycl::malloc_shared<int>(count, queue);
    std::copy(a.begin(), a.end(), x);
    std::copy(b.begin(), b.end(), y);
    queue.parallel_for(count, [=](sycl::id<1> i) { x[i] += y[i]; }).wait();

    size_t right = 0;
    for (size_t i = 0; i < count; i++)
        right += sums[i] == a[i] + b[i] && x[i] == sums[i];
    sycl::free(x, queue);
    sycl::free(y, queue);
    std::printf("%zu of %zu sums are right on %s\n", right, count,
                queue.get_device().get_info<sycl::info::device::name>().c_str());
    return right == count ? 0 : 1;
}
