//! `weft-bench`: compares the speed of OpenCL platforms.

fn main() -> std::process::ExitCode {
    weftcl_bench::main()
}
