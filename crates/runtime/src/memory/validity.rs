//! Which places hold the current contents of each byte of a memory object.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::place::{Place, Places};

/// Runs of bytes, each with its end and its holders. Neighbours differ, so an object that is used
/// whole has one run. Bytes that nothing has touched have no holders.
pub struct Validity(Runs);

type Runs = SmallVec<[(usize, Places); 2]>;

impl Validity {
    pub fn new(size: usize, holders: Places) -> Self {
        Self(smallvec![(size, holders)])
    }

    /// The runs, cut to `within`.
    pub fn runs(&self, within: Range<usize>) -> impl Iterator<Item = (Range<usize>, Places)> {
        let first = self.0.partition_point(|run| run.0 <= within.start);
        let mut start = within.start;
        self.0[first..].iter().map_while(move |&(end, holders)| {
            let run = start..end.min(within.end);
            start = run.end;
            (!run.is_empty()).then_some((run, holders))
        })
    }

    /// Whether `place` needs nothing from another to use these bytes.
    pub fn is_held(&self, range: Range<usize>, place: Place) -> bool {
        self.runs(range).all(|(_, holders)| holders.suffice_for(place))
    }

    pub fn update(&mut self, range: Range<usize>, change: impl Fn(Places) -> Places) {
        if self.runs(range.clone()).all(|(_, holders)| change(holders) == holders) {
            return;
        }
        let changed = self.runs(range.clone()).map(|(run, holders)| (run, change(holders)));
        let all = self.runs(0..range.start).chain(changed).chain(self.runs(range.end..usize::MAX));
        let mut runs = Runs::new();
        for (run, holders) in all {
            if runs.last().is_some_and(|last| last.1 == holders) {
                runs.pop();
            }
            runs.push((run.end, holders));
        }
        self.0 = runs;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_agree_with_a_list_of_bytes_and_stay_merged() {
        const SIZE: usize = 13;
        let (mut validity, mut bytes) = (Validity::new(SIZE, Places::NONE), [Places::NONE; SIZE]);
        for step in 0..500_usize {
            let (a, b) = (step * 7 % (SIZE + 1), step * step / 3 % (SIZE + 1));
            let (range, place) = (a.min(b)..a.max(b), Place::remote(step % 3));
            let change = |old: Places| if step % 5 < 2 { Places::NONE } else { old }.with(place);
            validity.update(range.clone(), change);
            bytes[range].iter_mut().for_each(|byte| *byte = change(*byte));
            let spread =
                validity.runs(0..SIZE).flat_map(|(run, holders)| run.map(move |_| holders));
            assert_eq!(spread.collect::<Vec<_>>(), bytes);
            assert_eq!(validity.0.len(), bytes.chunk_by(|a, b| a == b).count());
        }
    }
}
