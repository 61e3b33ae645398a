//! Vector clocks over chains of commands.
//!
//! A chain is any series of commands that each come after the last. A command that has ended joins
//! the first chain whose end it comes after, so there are about as many chains as commands that
//! were ever unordered at once, whatever the number of queues.

use std::sync::Arc;

/// Beyond this, a command joins a chain that it does not come after. That can only hide a race.
const MAX_CHAINS: usize = 256;

/// A command's place: its chain, and its position there from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tick {
    pub chain: usize,
    pub position: u64,
}

/// The commands that come before something: so many of each chain.
#[derive(Clone, Debug, Default)]
pub struct Clock(Arc<Vec<u64>>);

impl Clock {
    pub fn position(&self, chain: usize) -> u64 {
        self.0.get(chain).copied().unwrap_or(0)
    }

    pub fn has(&self, tick: Tick) -> bool {
        self.position(tick.chain) >= tick.position
    }

    pub fn join(&mut self, other: &Self) {
        for (chain, &position) in other.0.iter().enumerate() {
            self.add(Tick { chain, position });
        }
    }

    fn add(&mut self, tick: Tick) {
        if !self.has(tick) {
            let positions = Arc::make_mut(&mut self.0);
            positions.resize(positions.len().max(tick.chain + 1), 0);
            positions[tick.chain] = tick.position;
        }
    }
}

/// The length of each chain.
#[derive(Default)]
pub struct Chains(Vec<u64>);

impl Chains {
    /// Places a command that comes after `clock`, and adds it to that.
    pub fn place(&mut self, clock: &mut Clock) -> Tick {
        let chains = || self.0.iter().copied().enumerate();
        let followed = chains().find(|&(chain, position)| clock.has(Tick { chain, position }));
        let shortest = || chains().min_by_key(|it| it.1).filter(|_| self.0.len() == MAX_CHAINS);
        let (chain, length) = followed.or_else(shortest).unwrap_or((self.0.len(), 0));
        self.0.resize(self.0.len().max(chain + 1), 0);
        self.0[chain] = length + 1;
        let tick = Tick { chain, position: length + 1 };
        clock.add(tick);
        tick
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_agree_with_the_paths_of_a_random_graph() {
        let (mut chains, mut seed) = (Chains::default(), 1u64);
        let mut nodes: Vec<(Clock, Tick, u128)> = Vec::new();
        for index in 0..128 {
            let (mut clock, mut ancestors) = (Clock::default(), 1 << index);
            for (earlier, _, theirs) in &nodes {
                seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                if seed >> 59 == 0 {
                    clock.join(earlier);
                    ancestors |= theirs;
                }
            }
            let tick = chains.place(&mut clock);
            nodes.push((clock, tick, ancestors));
        }
        for (clock, _, ancestors) in &nodes {
            for (index, (_, tick, _)) in nodes.iter().enumerate() {
                assert_eq!(clock.has(*tick), ancestors >> index & 1 == 1);
            }
        }
    }

    #[test]
    fn chains_are_limited() {
        let mut chains = Chains::default();
        let ticks = (0..2 * MAX_CHAINS).map(|_| chains.place(&mut Clock::default()));
        assert_eq!(ticks.last(), Some(Tick { chain: MAX_CHAINS - 1, position: 2 }));
    }
}
