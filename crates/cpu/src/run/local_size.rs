//! The local size of a launch that names none. It depends on the sizes alone, never on timing.

/// Large enough that the cost of starting a work-group vanishes.
const MOST_ITEMS: usize = 1024;
/// Small launches still get whole vectors.
const LEAST_ITEMS: usize = 16;
/// Dimension 0 is the one that is contiguous in memory. A few rows let work-items share loads.
const MOST_BY_DIMENSION: [usize; 3] = [256, 8, 1];

pub fn choose(global: [usize; 3], threads: usize) -> [usize; 3] {
    let items = global.iter().fold(1usize, |items, &size| items.saturating_mul(size));
    let budget = (items / (4 * threads)).clamp(LEAST_ITEMS, MOST_ITEMS);
    let mut local = [1; 3];
    for dim in 0..3 {
        let so_far: usize = local.iter().product();
        // If the earlier dimensions were narrow, this one has to fill the group.
        let most = MOST_BY_DIMENSION[dim].max(64 / so_far).min(budget / so_far);
        local[dim] = divisor(global[dim], most.max(1));
    }
    local
}

/// A large divisor of `size` up to `most`; a multiple of a vector if one is nearly as large.
fn divisor(size: usize, most: usize) -> usize {
    if size <= most {
        return size;
    }
    let largest = |step: usize| {
        let mut multiples = (1..=most / step).rev().map(|count| count * step);
        multiples.find(|&each| size.is_multiple_of(each))
    };
    let vectors = size.is_multiple_of(16).then(|| largest(16)).flatten();
    vectors.filter(|&each| each * 8 >= most).or_else(|| largest(1)).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::choose;

    #[test]
    fn groups_are_wide_and_enough_for_the_threads() {
        let cases = [
            ([1 << 20, 1, 1], [256, 1, 1]),
            ([1920, 1080, 1], [240, 4, 1]),
            ([512, 1, 1], [32, 1, 1]),
            ([1000, 1000, 1], [250, 4, 1]),
            ([1, 4096, 1], [1, 64, 1]),
            ([2, 2, 4096], [2, 2, 16]),
            ([10_007, 1, 1], [1, 1, 1]),
            ([7, 1, 1], [7, 1, 1]),
        ];
        for (global, local) in cases {
            assert_eq!(choose(global, 4), local, "{global:?}");
        }
    }
}
