//! Internal to Weft: executable memory and the object file loader.
