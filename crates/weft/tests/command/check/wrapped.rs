//! Leaks a context. It is a program of its own, not a module of the tests.

#[link(name = "libOpenCL.so.1", modifiers = "+verbatim")]
unsafe extern "C" {
    fn clCreateContextFromType(_: usize, kind: u64, _: usize, _: usize, _: usize) -> usize;
}

fn main() {
    // SAFETY: each pointer may be null.
    let context = unsafe { clCreateContextFromType(0, 2, 0, 0, 0) }; // here
    assert_ne!(context, 0);
}
