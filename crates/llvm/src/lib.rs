//! Internal to Weft: the LLVM helper process and its client.
