//! Finds out which of two forms of a kernel is faster, by timing the application's own launches.
//!
//! The forms take turns on like work, and each pair of turns gives a ratio. The median ratio
//! decides, which neither a disturbed turn nor a drift in the work or the machine's speed can move.

/// A turn goes on over launches until it has lasted this long.
const TURN_NS: u64 = 200_000;
/// Kinds of work with a pair in progress.
const MOST_KINDS: usize = 32;
/// After this many pairs, a median that differs from one by this factor decides.
const CLEAR: [(usize, f32); 4] = [(3, 1.3), (5, 1.15), (9, 1.06), (15, 1.0)];
/// This many pairs come first on short slices, which settles a large difference at little cost.
const BRIEF_PAIRS: usize = 3;
/// A duel that has taken this long is decided by five pairs: what is left to learn is worth little.
const LONG_NS: u64 = 200_000_000;
/// A challenger must be this much faster.
const MARGIN: f32 = 1.01;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Holder,
    Challenger,
}

#[derive(Default)]
pub struct Duel {
    pairs: Vec<Pair>,
    /// The holder's time over the challenger's, in order.
    ratios: Vec<f32>,
    spent_ns: u64,
}

struct Pair {
    kind: u64,
    turn: Side,
    /// Nanoseconds and work-items, by side.
    totals: [(u64, u64); 2],
}

impl Duel {
    /// Who should run work of this kind next.
    pub fn turn(&mut self, kind: u64) -> Side {
        if let Some(pair) = self.pairs.iter().find(|pair| pair.kind == kind) {
            return pair.turn;
        }
        if self.pairs.len() == MOST_KINDS {
            self.pairs.remove(0);
        }
        self.pairs.push(Pair { kind, turn: Side::Challenger, totals: [(0, 0); 2] });
        Side::Challenger
    }

    /// Whether turns should be short slices, even of a launch that could run whole.
    pub fn is_brief(&self) -> bool {
        self.ratios.len() < BRIEF_PAIRS
    }

    /// Returns the winner and the median ratio, once they are clear.
    pub fn record(&mut self, kind: u64, side: Side, ns: u64, items: u64) -> Option<(Side, f32)> {
        let pair = self.pairs.iter_mut().find(|pair| pair.kind == kind)?;
        self.spent_ns += ns;
        let total = &mut pair.totals[side as usize];
        *total = (total.0 + ns, total.1.saturating_add(items));
        match pair.totals.map(|(ns, _)| ns >= TURN_NS) {
            [false, false] => return None,
            [true, false] => pair.turn = Side::Challenger,
            [false, true] => pair.turn = Side::Holder,
            // The next pair starts with the same side, so work that alternates favours neither.
            [true, true] => {
                let totals = std::mem::take(&mut pair.totals);
                let [holder, challenger] = totals.map(|(ns, items)| ns as f32 / items as f32);
                let ratio = holder / challenger;
                self.ratios.insert(self.ratios.partition_point(|&each| each < ratio), ratio);
                return self.verdict();
            }
        }
        None
    }

    fn verdict(&self) -> Option<(Side, f32)> {
        let (pairs, median) = (self.ratios.len(), self.ratios[self.ratios.len() / 2]);
        let factor = match pairs {
            // The better of two ratios, so both were bad. Another turn would be dear.
            2 if median < 0.6 => 1.0,
            5.. if pairs % 2 == 1 && self.spent_ns > LONG_NS => 1.0,
            _ => CLEAR.iter().find(|each| each.0 == pairs)?.1,
        };
        let winner = if median > MARGIN { Side::Challenger } else { Side::Holder };
        (median.max(1.0 / median) >= factor).then_some((winner, median))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The work grows, and is sometimes disturbed.
    fn fight(challenger_percent: u64) -> (Side, u64) {
        let mut duel = Duel::default();
        for launch in 0.. {
            let side = duel.turn(7);
            let work = (1_000_000 + 2_000 * launch) * if launch % 11 == 4 { 5 } else { 1 };
            let ns = if side == Side::Holder { work } else { work * challenger_percent / 100 };
            if let Some((winner, _)) = duel.record(7, side, ns, 1000) {
                return (winner, launch + 1);
            }
        }
        unreachable!()
    }

    #[test]
    fn large_differences_are_settled_sooner_than_small_ones() {
        assert_eq!(fight(50), (Side::Challenger, 6));
        assert_eq!(fight(300), (Side::Holder, 4));
        assert_eq!(fight(96), (Side::Challenger, 30));
        assert_eq!(fight(100), (Side::Holder, 30));
    }
}
