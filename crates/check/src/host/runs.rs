//! Sets of bytes.

use std::ops::Range;
use std::sync::Arc;

/// Runs in rising order, of which none is empty or touches another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Runs(Arc<[Range<usize>]>);

impl FromIterator<Range<usize>> for Runs {
    fn from_iter<T: IntoIterator<Item = Range<usize>>>(runs: T) -> Self {
        let mut runs: Vec<_> = runs.into_iter().filter(|run| !run.is_empty()).collect();
        runs.sort_by_key(|run| run.start);
        runs.dedup_by(|next, last| {
            let touches = next.start <= last.end;
            if touches {
                last.end = last.end.max(next.end);
            }
            touches
        });
        Self(runs.into())
    }
}

impl From<Range<usize>> for Runs {
    fn from(run: Range<usize>) -> Self {
        std::iter::once(run).collect()
    }
}

impl std::ops::Deref for Runs {
    type Target = [Range<usize>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

impl Runs {
    /// From the first byte to the last.
    pub fn span(&self) -> Range<usize> {
        self.first().zip(self.last()).map_or(0..0, |(first, last)| first.start..last.end)
    }

    /// The parts that are in `span`.
    pub fn within(&self, span: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let rest = &self[self.partition_point(|run| run.end <= span.start)..];
        let clipped = rest.iter().map(move |run| run.start.max(span.start)..run.end.min(span.end));
        clipped.take_while(|run| !run.is_empty())
    }

    pub fn without(&self, span: &Range<usize>) -> Self {
        self.within(0..span.start).chain(self.within(span.end..usize::MAX)).collect()
    }

    /// The first run of bytes that both have.
    pub fn shared(&self, other: &Self) -> Option<Range<usize>> {
        let (few, many) = if self.len() < other.len() { (self, other) } else { (other, self) };
        few.within(many.span()).find_map(|run| many.within(run).next())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_bits(bits: u32) -> Runs {
        (0..7).rev().filter(|at| bits >> at & 1 == 1).map(|at| at..at + 1).collect()
    }

    #[test]
    fn runs_behave_as_sets_of_bits() {
        for a in 0..128 {
            assert_eq!(of_bits(a).without(&(2..5)), of_bits(a & !0b11100));
            for b in 0..128 {
                assert_eq!(of_bits(a).shared(&of_bits(b)).as_ref(), of_bits(a & b).first());
            }
        }
    }
}
