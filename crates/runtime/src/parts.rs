//! Cuts a launch into boxes of work-groups that have one size.

use crate::device::NdRange;

/// A box of work-groups of one size. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub first_group: [usize; 3],
    pub groups: [usize; 3],
    pub local_size: [usize; 3],
}

impl NdRange {
    /// The work-groups along each dimension, of which the last may be short.
    #[inline]
    pub fn groups(&self) -> [usize; 3] {
        [0, 1, 2].map(|dim| self.global_size[dim].div_ceil(self.local_size[dim]))
    }

    /// Whether every work-group has the local size.
    #[inline]
    pub fn is_uniform(&self) -> bool {
        (0..3).all(|dim| self.global_size[dim].is_multiple_of(self.local_size[dim]))
    }

    /// The whole work-groups, and then those along the far faces, edges and corner: at most eight
    /// parts, and one for a uniform launch.
    pub fn parts(&self) -> impl Iterator<Item = Part> + use<> {
        let Self { global_size, local_size, .. } = *self;
        (0..8).filter_map(move |short_dimensions| {
            let mut part = Part { first_group: [0; 3], groups: [1; 3], local_size };
            for dim in 0..3 {
                let whole = global_size[dim] / local_size[dim];
                if short_dimensions >> dim & 1 == 0 {
                    part.groups[dim] = whole;
                } else {
                    part.first_group[dim] = whole;
                    part.local_size[dim] = global_size[dim] % local_size[dim];
                }
            }
            (!part.groups.contains(&0) && !part.local_size.contains(&0)).then_some(part)
        })
    }
}
