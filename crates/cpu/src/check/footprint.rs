//! Which bytes of some global memory a launch has used, for the checks between commands.

use std::ops::Range;

use weftcl_check::Footprint;

#[derive(Clone, Copy)]
pub enum Use {
    Read,
    Written,
    Atomic,
}

pub struct Touched {
    bytes: Range<u64>,
    /// By [`Use`], a bit for each byte. Each is empty until it has one.
    maps: [Vec<u64>; 3],
}

impl Touched {
    pub fn new(bytes: Range<u64>) -> Self {
        Self { bytes, maps: Default::default() }
    }

    #[inline(always)]
    pub fn add(&mut self, how: Use, bytes: Range<u64>) {
        let (offset, size) = (bytes.start - self.bytes.start, bytes.end - bytes.start);
        match self.maps[how as usize].get_mut((offset / 64) as usize) {
            Some(word) if offset % 64 + size <= 64 => {
                *word |= u64::MAX >> (64 - size) << (offset % 64)
            }
            _ => self.add_slowly(how, offset..offset + size),
        }
    }

    fn add_slowly(&mut self, how: Use, offsets: Range<u64>) {
        let map = &mut self.maps[how as usize];
        if map.is_empty() {
            *map = vec![0; (self.bytes.end - self.bytes.start).div_ceil(64) as usize];
        }
        offsets.for_each(|offset| map[(offset / 64) as usize] |= 1 << (offset % 64));
    }

    pub fn list(&self, out: &mut Footprint) {
        for (map, runs) in self.maps.iter().zip([&mut out.read, &mut out.written, &mut out.atomic])
        {
            for (first, mut word) in
                (self.bytes.start as usize..).step_by(64).zip(map.iter().copied())
            {
                while word != 0 {
                    let start = word.trailing_zeros();
                    let end = start + (word >> start).trailing_ones();
                    word &= u64::MAX.checked_shl(end).unwrap_or(0);
                    let run = first + start as usize..first + end as usize;
                    match runs.last_mut() {
                        Some(last) if last.end == run.start => last.end = run.end,
                        _ => runs.push(run),
                    }
                }
            }
        }
    }
}
