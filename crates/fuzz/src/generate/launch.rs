//! Chooses the shape of each launch, and the kernel's arguments for it.

use super::Generator;
use crate::ast::{Arg, Launch};
use crate::rng::Rng;

#[derive(Clone)]
pub struct Geometry {
    pub dimensions: usize,
    local: [u64; 3],
    groups: [u64; 3],
    offset: [u64; 3],
}

impl Geometry {
    /// Two shapes with as many dimensions, which often have more in common.
    pub fn pair(rng: &mut Rng, large: bool) -> Vec<Self> {
        let dimensions = rng.pick(&[1, 1, 1, 1, 1, 2, 2, 2, 2, 3]);
        let first = Self::new(rng, dimensions, large, None);
        let second = match rng.below(10) {
            0..3 => first.clone(),
            3..8 => Self::new(rng, dimensions, large, Some(first.local)),
            _ => Self::new(rng, dimensions, large, None),
        };
        vec![first, second]
    }

    fn new(rng: &mut Rng, dimensions: usize, large: bool, local: Option<[u64; 3]>) -> Self {
        let local = local.or(rng.percent(3).then_some([1; 3])).unwrap_or_else(|| {
            let mut local = [1; 3];
            for axis in 0..dimensions {
                let room = 256 / local.iter().product::<u64>();
                let most = [[256, 1, 1], [64, 16, 1], [16, 8, 4]][dimensions - 1][axis].min(room);
                local[axis] = match rng.below(10) {
                    0..4 => 1 << rng.range(most.ilog2().min(2).into(), most.ilog2().into()),
                    4 => rng.range(1, most.min(3)),
                    5 => rng.range(1, most),
                    _ => rng.range(1, most.min(41)),
                };
            }
            local
        });
        let mut groups = [1; 3];
        let target =
            rng.pick(if large { &[300, 600, 1200] } else { &[60, 150, 150, 300, 300, 900] });
        for _ in 0..400 {
            let axis = rng.below(dimensions as u64 + 1) as usize % dimensions;
            // Rows must be long for the widest tiles to fit.
            let axis = if large && local[0] * groups[0] < 36 { 0 } else { axis };
            if (0..3).map(|axis| local[axis] * groups[axis]).product::<u64>() * 3 < target * 2 {
                groups[axis] += 1;
            }
        }
        let mut offset = [0; 3];
        let style = rng.below(100);
        for offset in &mut offset[..dimensions] {
            *offset = match style {
                0..68 => 0,
                68..93 => rng.below(20),
                // Ids that cross the limit of a narrower type.
                _ => (1 << rng.pick(&[8, 15, 16, 31, 31, 32, 32])) - rng.range(1, 50),
            };
        }
        Self { dimensions, local, groups, offset }
    }

    pub fn group_items(&self) -> u64 {
        self.local.iter().product()
    }

    /// Whether ids are too large to be multiplied without first subtracting the offset.
    pub fn is_far(&self) -> bool {
        self.offset.iter().any(|&offset| offset > 100)
    }

    pub fn has_offset(&self) -> bool {
        self.offset != [0; 3]
    }
}

/// What a parameter of the kernel is for.
#[derive(Clone, Copy)]
pub enum Role {
    /// At most the number of work-items, and usually close to it.
    Count,
    /// At least the number of ids along this axis.
    Pitch(usize),
    Small,
    Zero,
    Any,
    Buffer,
    /// A buffer that may instead be this other one, from this many bytes on.
    Twin(usize, u64),
    /// This many bytes for each work-item.
    Local(u64),
}

impl Generator {
    pub(super) fn launches(&mut self, ids_include_offset: bool) -> Vec<Launch> {
        let mut launches: Vec<Launch> = Vec::new();
        for geometry in self.geometries.clone() {
            let Geometry { dimensions, local, groups, offset } = geometry;
            let start = if ids_include_offset { offset } else { [0; 3] };
            let is_uniform = !self.program.is_modern || self.rng.percent(50);
            let missing = local.map(|size| if is_uniform { 0 } else { self.rng.below(size) });
            let extent =
                [0, 1, 2].map(|axis| start[axis] + local[axis] * groups[axis] - missing[axis]);
            let mut args = Vec::new();
            for (index, role) in self.roles.clone().into_iter().enumerate() {
                let ty = self.program.kernel().variables[index].ty.clone();
                let earlier = launches.first().filter(|_| self.rng.percent(60));
                let (rng, items) = (&mut self.rng, extent.iter().product::<u64>());
                let number = |value| Arg::Value(vec![value]);
                args.push(match (role, earlier) {
                    (Role::Small | Role::Any, Some(earlier)) => earlier.args[index].clone(),
                    (Role::Count, _) => {
                        let most_missing = rng.pick(&[1, 8, 40, items]).min(items);
                        number(items - rng.below(most_missing))
                    }
                    (Role::Pitch(axis), _) => number(extent[axis] + rng.pick(&[0, 0, 0, 1, 5])),
                    (Role::Small, _) => number(rng.pick(&[1, 1, 2, 2, 3, 4, 5, 7, 8, 16])),
                    (Role::Zero, _) => number(0),
                    (Role::Any, _) => {
                        Arg::Value(ty.leaves().iter().map(|leaf| self.bits(leaf.1)).collect())
                    }
                    (Role::Twin(memory, offset), _) if rng.percent(55) => {
                        Arg::Buffer { memory, offset }
                    }
                    (Role::Buffer | Role::Twin(..), _) => Arg::Buffer { memory: index, offset: 0 },
                    (Role::Local(bytes), _) => Arg::Local(bytes * geometry.group_items()),
                });
            }
            let data_seed = self.rng.bits() >> 8;
            let huge = self.plain && is_uniform && self.rng.percent(30);
            let idle_groups = if huge {
                (1 << 24) / geometry.group_items() * groups[dimensions - 1]
                    / groups.iter().product::<u64>()
            } else {
                0
            };
            launches.push(Launch {
                dimensions,
                local,
                groups,
                idle_groups,
                missing,
                offset,
                args,
                data_seed,
            });
        }
        launches
    }
}
