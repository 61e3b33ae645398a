// `malloc` and `free` for kernels, without a lock. PTX passes addresses as numbers.
//
// Blocks come in four sizes to an octave. New ones are cut from the heap's start onwards, and freed
// ones wait on a stack for their size. The unit of all sizes and places is 16 bytes.

typedef struct {
    ulong capacity;
    atomic_ulong used;
    // The top block of each stack, under a count of changes that tells a stale top from a new one.
    atomic_ulong tops[126];
} Heap;

// The unit before each block's own bytes.
typedef struct {
    atomic_uint below;
    uint stack;
} Header;

ulong __weft_heap(void);

static global Header *__weft_header(global Heap *heap, uint place) {
    return (global Header *)((global uint4 *)heap + place);
}

static bool __weft_replace(global atomic_ulong *word, ulong *seen, ulong value) {
    return atomic_compare_exchange_strong_explicit(
        word, seen, value, memory_order_acq_rel, memory_order_acquire, memory_scope_device);
}

static ulong __weft_next_top(ulong top, uint place) {
    return ((top >> 32) + 1) << 32 | place;
}

ulong __weft_malloc(ulong bytes) {
    global Heap *heap = (global Heap *)__weft_heap();
    if (bytes / 16 >= heap->capacity) return 0;
    // Rounding up to the next size always leaves a unit for the header.
    const uint wanted = max((uint)((bytes + 15) / 16), 1u);
    const uint shift = 29 - clz(max(wanted, 4u)), leading = wanted >> shift;
    const uint stack = 4 * shift + leading;
    const ulong units = (ulong)(leading + 1) << shift;

    global atomic_ulong *tops = &heap->tops[stack];
    ulong top = atomic_load_explicit(tops, memory_order_acquire, memory_scope_device);
    while ((uint)top != 0) {
        global Header *block = __weft_header(heap, top);
        const uint below = atomic_load_explicit(&block->below, memory_order_relaxed, memory_scope_device);
        if (__weft_replace(tops, &top, __weft_next_top(top, below))) return (ulong)block + 16;
    }

    ulong used = atomic_load_explicit(&heap->used, memory_order_relaxed, memory_scope_device);
    while (used + units <= heap->capacity) {
        if (__weft_replace(&heap->used, &used, used + units)) {
            global Header *block = __weft_header(heap, used);
            block->stack = stack;
            return (ulong)block + 16;
        }
    }
    return 0;
}

void __weft_free(ulong address) {
    if (address == 0) return;
    global Heap *heap = (global Heap *)__weft_heap();
    const uint place = (address - (ulong)heap) / 16 - 1;
    global Header *block = __weft_header(heap, place);
    global atomic_ulong *tops = &heap->tops[block->stack];
    ulong top = atomic_load_explicit(tops, memory_order_relaxed, memory_scope_device);
    do {
        atomic_store_explicit(&block->below, (uint)top, memory_order_relaxed, memory_scope_device);
    } while (!__weft_replace(tops, &top, __weft_next_top(top, place)));
}
