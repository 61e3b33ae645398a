//! Numbers the tiles of a box of work-groups, and turns runs of numbers back into boxes.

use std::ops::Range;

use weftcl_abi::Span;

pub fn sides(span: &Span) -> [u64; 3] {
    [0, 1, 2].map(|dim| span.end[dim] - span.start[dim])
}

pub fn volume(sides: [u64; 3]) -> u64 {
    sides[0].saturating_mul(sides[1]).saturating_mul(sides[2])
}

/// A box cut into tiles, numbered along dimension 0 first. Those at the far edges may be smaller.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    span: Span,
    /// In work-groups.
    tile: [u64; 3],
    counts: [u64; 3],
}

impl Grid {
    /// Tiles that hold a multiple of `items` work-items, unless that leaves `threads` short of work.
    pub fn new(span: Span, local_size: [u64; 3], items: [u32; 3], threads: usize) -> Self {
        let (sides, threads) = (sides(&span), threads as u64);
        let mut tile = [0, 1, 2].map(|dim| {
            let (items, local) = (u64::from(items[dim]).max(1), local_size[dim]);
            // Dividing out the shared powers of two gives a multiple, and the least in practice.
            let shared = items.trailing_zeros().min(local.trailing_zeros());
            (items >> shared).min(sides[dim])
        });
        loop {
            let grid = Self::with_tile(span, tile);
            let count = volume(grid.counts);
            let splittable = (0..3).filter(|&dim| tile[dim] > 1);
            match splittable.max_by_key(|&dim| tile[dim] * local_size[dim]) {
                Some(dim) if count < 4 * threads && !count.is_multiple_of(threads) => {
                    tile[dim] = tile[dim].div_ceil(2);
                }
                _ => return grid.countable(),
            }
        }
    }

    fn with_tile(span: Span, tile: [u64; 3]) -> Self {
        let sides = sides(&span);
        Self { span, tile, counts: [0, 1, 2].map(|dim| sides[dim].div_ceil(tile[dim])) }
    }

    /// Grows the tiles until their number fits in 32 bits.
    fn countable(mut self) -> Self {
        while volume(self.counts) > u64::from(u32::MAX) {
            let dim = self.counts.iter().position(|&count| count > 1).unwrap_or(0);
            self.tile[dim] = self.tile[dim].saturating_mul(2);
            self = Self::with_tile(self.span, self.tile);
        }
        self
    }

    pub fn tiles(&self) -> u32 {
        volume(self.counts) as u32
    }

    pub fn tiles_in_row(&self) -> u32 {
        self.counts[0] as u32
    }

    /// The largest box that starts at tile `from` and has at most `most` tiles, and their number.
    pub fn first_box(&self, from: u32, most: u32) -> (Span, u32) {
        let [across, down, _] = self.counts.map(|count| count as u32);
        let corner = [from % across, from / across % down, from / across / down];
        let size = match corner {
            [0, 0, _] if most >= across * down => [across, down, most / (across * down)],
            [0, y, _] if most >= across => [across, (most / across).min(down - y), 1],
            [x, ..] => [most.min(across - x), 1, 1],
        };
        let group = |dim: usize, tile: u32| {
            let offset = u64::from(tile).saturating_mul(self.tile[dim]);
            self.span.start[dim].saturating_add(offset).min(self.span.end[dim])
        };
        let start = [0, 1, 2].map(|dim| group(dim, corner[dim]));
        let end = [0, 1, 2].map(|dim| group(dim, corner[dim] + size[dim]));
        (Span { start, end }, size[0] * size[1] * size[2])
    }

    /// A run of tiles as boxes, in order. There are at most five.
    pub fn boxes(&self, mut tiles: Range<u32>) -> impl Iterator<Item = Span> {
        std::iter::from_fn(move || {
            (!tiles.is_empty()).then(|| {
                let (span, count) = self.first_box(tiles.start, tiles.end - tiles.start);
                tiles.start += count;
                span
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_two_cuts_cover_every_group_once() {
        let span = Span { start: [1, 2, 3], end: [8, 7, 6] };
        let grid = Grid::new(span, [4, 1, 1], [8, 2, 1], 1);
        assert_eq!(grid.tiles(), 4 * 3 * 3);
        for (a, b) in (0..=36).flat_map(|a| (a..=36).map(move |b| (a, b))) {
            let mut groups = Vec::new();
            for Span { start, end } in [0..a, a..b, b..36].into_iter().flat_map(|r| grid.boxes(r)) {
                for z in start[2]..end[2] {
                    for y in start[1]..end[1] {
                        groups
                            .extend((start[0]..end[0]).map(|x| (z - 3) * 35 + (y - 2) * 7 + x - 1));
                    }
                }
            }
            groups.sort_unstable();
            assert_eq!(groups, Vec::from_iter(0..105));
        }
    }

    #[test]
    fn tiles_shrink_for_the_threads_and_grow_for_the_counter() {
        let tiles =
            |end, items| Grid::new(Span { start: [0; 3], end }, [64, 1, 1], items, 4).tiles();
        assert_eq!(tiles([1600, 1, 1], [1024, 1, 1]), 100);
        assert_eq!(tiles([16, 1, 1], [1024, 1, 1]), 4);
        assert_eq!(tiles([1 << 30, 1 << 10, 1], [1, 1, 1]), 1 << 31);
    }
}
