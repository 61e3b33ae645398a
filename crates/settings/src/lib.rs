//! Internal to Weft: the WEFT_* settings.
