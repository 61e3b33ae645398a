#!/bin/sh
# A RUSTC_WORKSPACE_WRAPPER that optimises Weft's crates and makes them count the edges that they take.
case " $* " in
*" --crate-name weft_mangle "* | *" --crate-name weftcl_fuzz "*) exec "$@" -C opt-level=1 ;;
*" --crate-name weftcl"*)
    exec "$@" -C opt-level=2 -C passes=sancov-module -C llvm-args=-sanitizer-coverage-level=3 \
        -C llvm-args=-sanitizer-coverage-inline-8bit-counters
    ;;
esac
exec "$@"
