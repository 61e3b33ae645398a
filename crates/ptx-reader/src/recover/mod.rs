//! Finds again what the source knew and PTX has lost, because the optimiser and the vectoriser
//! depend on it: which integers are pointers, which bits are floats, and which sums are global ids.

mod floats;
mod ids;
mod pointers;

pub use floats::retype_floats;
pub use ids::find_global_ids;
pub use pointers::find_pointers;
