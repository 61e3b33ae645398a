//! Internal to Weft: the simple CPU form, compiled by Cranelift.
