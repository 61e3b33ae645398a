//! Collects the faults of one launch, folds their repeats, and remembers where undefined values began.

use std::collections::BTreeMap;
use std::mem::{Discriminant, discriminant};
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use weftcl_check::Finding;
use weftcl_instrument::What;
use weftcl_ir::{Loc, Space};

use super::objects::{Name, Object};
use super::{At, Subject};

/// Beyond this many, a stored value that is undefined is traced only to where it was stored.
const STORED_ORIGINS: usize = 1 << 16;

/// A work-item at a site.
#[derive(Clone, Copy)]
pub struct Party {
    pub at: At,
    /// The linear id of its work-group.
    pub group: u64,
}

/// A place relative to an object.
#[derive(Clone, Copy)]
pub struct Spot {
    pub name: Name,
    pub space: Space,
    pub size: u64,
    pub offset: i64,
    pub address: u64,
}

impl Spot {
    pub fn new(&Object { name, space, size, start, .. }: &Object, address: u64) -> Self {
        Self { name, space, size, offset: address.wrapping_sub(start) as i64, address }
    }
}

/// Where an undefined value came from.
#[derive(Clone, Copy)]
pub enum Origin {
    /// The site of a variable that is in no memory.
    Variable(u32),
    Read(Party, Spot),
}

/// A work-item that is not at the barrier where others wait.
#[derive(Clone, Copy)]
pub enum Stray {
    Returned(u32),
    Elsewhere(At),
    /// Of a sub-group.
    Lane(u32),
}

#[derive(Clone, Copy)]
pub enum Fault {
    /// The site says what.
    Itself,
    Outside(Spot),
    /// The index into a member or a row.
    Overrun(i64),
    Misaligned(Spot),
    Forbidden(Spot),
    /// With where it is being stored, if that is its use.
    Undefined(Origin, Option<Spot>),
    /// With `is_unfenced`, a barrier lies between that does not name this memory.
    Race {
        spot: Spot,
        other: Party,
        is_unfenced: bool,
    },
    /// `count` of `size` work-items are here.
    Divergence {
        count: usize,
        size: usize,
        stray: Stray,
    },
    OffImage {
        spot: Spot,
        place: [i64; 3],
        sizes: [u32; 3],
        sampling: u32,
    },
}

/// A site, as far as its position tells it from others.
type Place = Result<Loc, u32>;

pub struct Faults<'a> {
    subject: Subject<'a>,
    report: &'a dyn Fn(Finding),
    /// The first of each, with the number of those that have not been reported.
    seen: Vec<(Party, Fault, u64)>,
    index: FxHashMap<(Discriminant<Fault>, [Place; 2]), usize>,
    /// The origins that are not sites, and their numbers by site and object.
    reads: Vec<(Party, Spot)>,
    read_index: FxHashMap<(u32, Name), u32>,
    /// By the first address of a value that was stored: its end, and its origin.
    stored: BTreeMap<u64, (u64, u32)>,
    racing: FxHashSet<Place>,
}

impl<'a> Faults<'a> {
    pub fn new(subject: Subject<'a>, report: &'a dyn Fn(Finding)) -> Self {
        let (seen, index, reads, read_index, stored, racing) = Default::default();
        Self { subject, report, seen, index, reads, read_index, stored, racing }
    }

    fn place(&self, site: u32) -> Place {
        Some(self.subject.facts().sites[site as usize].loc).filter(|loc| loc.line != 0).ok_or(site)
    }

    /// The first is reported at once, since the kernel may never end.
    pub fn add(&mut self, party: Party, fault: Fault) {
        let own = party.at.site;
        let mut places = match fault {
            Fault::Undefined(Origin::Variable(site), _) => [site; 2],
            Fault::Undefined(Origin::Read(reader, _), _) => [reader.at.site; 2],
            Fault::Race { other, .. } => [own, other.at.site],
            _ => [own; 2],
        }
        .map(|site| self.place(site));
        places.sort_unstable();
        let index = *self.index.entry((discriminant(&fault), places)).or_insert(self.seen.len());
        if let Some((.., count)) = self.seen.get_mut(index) {
            *count += 1;
            return;
        }
        if let Fault::Race { .. } = fault {
            self.racing.extend(places);
        }
        let waits = matches!(fault, Fault::Undefined(..));
        self.seen.push((party, fault, waits.into()));
        if !waits {
            (self.report)(self.subject.describe(party, fault));
        }
    }

    /// A value with this origin has been used.
    pub fn undefined(&mut self, party: Party, origin: u32, target: Option<Spot>) {
        let sites = &self.subject.facts().sites;
        match sites.get(origin as usize).map(|site| &site.what) {
            Some(What::Division) => {
                self.add(Party { at: At { site: origin, ..party.at }, ..party }, Fault::Itself)
            }
            Some(_) => self.add(party, Fault::Undefined(Origin::Variable(origin), target)),
            None => {
                if let Some(&(reader, spot)) = self.reads.get(origin as usize - sites.len()) {
                    self.add(party, Fault::Undefined(Origin::Read(reader, spot), target));
                }
            }
        }
    }

    /// Whether it is the kernel that has left something unset, and not an earlier command.
    pub fn is_own(&self, origin: u32) -> bool {
        let read = (origin as usize).checked_sub(self.subject.facts().sites.len());
        read.and_then(|at| self.reads.get(at)).is_none_or(|(_, spot)| spot.space != Space::Global)
    }

    /// The origin of undefined bytes that are being read.
    pub fn origin(&mut self, reader: Party, spot: Spot, bytes: Range<u64>) -> u32 {
        let stored = self.stored.range(..bytes.end).next_back();
        if let Some((_, &(_, origin))) = stored.filter(|(_, (end, _))| *end > bytes.start) {
            return origin;
        }
        *self.read_index.entry((reader.at.site, spot.name)).or_insert_with(|| {
            self.reads.push((reader, spot));
            (self.subject.facts().sites.len() + self.reads.len() - 1) as u32
        })
    }

    pub fn leave_origin(&mut self, bytes: Range<u64>, origin: u32) {
        if self.stored.len() < STORED_ORIGINS {
            self.stored.insert(bytes.start, (bytes.end, origin));
        }
    }

    #[inline]
    pub fn forget_origins(&mut self, bytes: Range<u64>) {
        if !self.stored.is_empty() {
            self.stored.extract_if(bytes, |_, _| true).for_each(drop);
        }
    }

    /// Reports the rest. A read that came too early is a race, and is not called undefined as well.
    pub fn finish(&self) {
        for &(party, fault, count) in self.seen.iter().filter(|seen| seen.2 > 0) {
            let is_early = |reader: Party| self.racing.contains(&self.place(reader.at.site));
            if !matches!(fault, Fault::Undefined(Origin::Read(reader, _), _) if is_early(reader)) {
                (self.report)(Finding { count, ..self.subject.describe(party, fault) });
            }
        }
    }
}
