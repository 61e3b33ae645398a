// Leaks a context through a wrapper.
extern "C" void *clCreateContextFromType(void *, unsigned long, void *, void *, int *);

namespace cl {
template <class T> struct Context {
    void *handle;
    Context() : handle(clCreateContextFromType(nullptr, 2, nullptr, nullptr, nullptr)) {}
};
}

namespace app {
__attribute__((noinline)) bool start(int) {
    cl::Context<int> context; // here
    return context.handle;
}
}

int main(int count, char **) { return !app::start(count); }
