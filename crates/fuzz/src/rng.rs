//! A small seeded random number generator (SplitMix64), so that a seed means the same everywhere.

#[derive(Clone, Debug)]
pub struct Rng(u64);

impl Rng {
    /// Generators with different `stream`s are independent.
    pub fn new(seed: u64, stream: u64) -> Self {
        Self(Self(seed).bits() ^ Self(!stream).bits())
    }

    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    }

    pub fn below(&mut self, count: u64) -> u64 {
        self.bits() % count
    }

    /// Both ends are included.
    pub fn range(&mut self, low: u64, high: u64) -> u64 {
        low + self.below(high - low + 1)
    }

    pub fn percent(&mut self, chance: u64) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Clone>(&mut self, from: &[T]) -> T {
        from[self.below(from.len() as u64) as usize].clone()
    }

    pub fn try_pick<T: Clone>(&mut self, from: &[T]) -> Option<T> {
        (!from.is_empty()).then(|| self.pick(from))
    }

    pub fn weighted<T: Clone>(&mut self, from: &[(u64, T)]) -> T {
        let mut ticket = self.below(from.iter().map(|entry| entry.0).sum());
        for (weight, item) in from {
            if ticket < *weight {
                return item.clone();
            }
            ticket -= weight;
        }
        unreachable!("the ticket is below the sum of the weights")
    }
}
