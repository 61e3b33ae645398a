//! Finds again what the source knew and PTX has lost, because the optimiser and the vectoriser
//! depend on it: which integers are pointers, which bits are floats, which sums are global ids, and
//! which comparisons were several.

mod floats;
mod guards;
mod ids;
mod pointers;

pub use floats::retype_floats;
pub use guards::split_guards;
pub use ids::find_global_ids;
pub use pointers::find_pointers;
