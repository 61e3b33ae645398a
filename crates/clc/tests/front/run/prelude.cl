// Comes before each of the other files. `zero` is one that the compiler cannot know.
#define TEST(name) kernel void name(global int *report, int zero)
#define CHECK(...) (report[0]++, (__VA_ARGS__) ? 0 : (report[++report[1] + 1] = __LINE__))
#define SAME(a, ...) CHECK(all((a) == (__VA_ARGS__)))
#line 1
