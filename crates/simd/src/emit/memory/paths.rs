//! Chooses between the quick and the general way of an access, for all of a tile's vectors at once.

use super::place::{Item, Place};
use crate::emit::text::{Code, Odds};

/// No processor has smaller pages.
const PAGE: i64 = 4096;

/// One vector's part of an access.
pub(super) struct Part {
    /// Where it points if the guess holds, and in any case.
    pub guessed: Option<Place>,
    pub certain: Place,
    pub mask: Option<String>,
    /// For a store, one vector for each word.
    pub words: Vec<String>,
}

/// An access for a whole tile.
pub(super) struct Move {
    pub item: Item,
    pub parts: Vec<Part>,
    /// For each guess, the lanes that agree with it.
    pub agree: Vec<String>,
    /// Whether a gather or scatter is spelled out.
    pub in_place: bool,
    /// For a store that may go around the caches, whether the launch is large enough.
    pub may_stream: Option<String>,
}

impl Part {
    fn best(&self) -> &Place {
        self.guessed.as_ref().unwrap_or(&self.certain)
    }
}

impl Move {
    fn is_store(&self) -> bool {
        !self.parts[0].words.is_empty()
    }

    /// Gives the words that were loaded.
    pub fn emit(&self, code: &mut Code) -> Vec<String> {
        if self.agree.is_empty() {
            return self.as_guessed(code);
        }
        let holds = code.all(self.item.lanes, &self.agree);
        self.either(code, &holds, &mut |code, holds| match holds {
            true => self.as_guessed(code),
            false => self.out_of_line(code, |part| &part.certain),
        })
    }

    fn either(
        &self,
        code: &mut Code,
        likely: &str,
        arm: &mut dyn FnMut(&mut Code, bool) -> Vec<String>,
    ) -> Vec<String> {
        let ty = code.ty(self.item.ty, self.item.lanes);
        code.either((likely, Odds::Likely), &|_| ty.clone(), arm)
    }

    fn as_guessed(&self, code: &mut Code) -> Vec<String> {
        let (item, place, is_store) = (self.item, self.parts[0].best(), self.is_store());
        let (is_dense, is_flat) = match *place {
            Place::Strided { stride, .. } => {
                (item.is_dense(stride), stride == 0 && item.count == 1)
            }
            _ => (false, false),
        };
        let is_near = self.parts.iter().all(|part| part.best().window(item).is_some());
        if !self.in_place && item.count == 1 && !is_dense && !is_flat && (is_store || !is_near) {
            return self.out_of_line(code, Part::best);
        }

        let is_gather = place.pattern(item.lanes).is_none() && item.count == 1;
        let is_maskable =
            is_dense && (code.can_mask(item) || is_store && code.blends_in_place(item));
        let is_mask_cheap = match is_store {
            true => is_flat || code.has_mask_registers() && (is_dense || is_gather),
            false => is_maskable || is_gather,
        };
        let masks: Vec<_> = self.parts.iter().filter_map(|part| part.mask.clone()).collect();
        if masks.is_empty() {
            return self.unmasked(code);
        }
        if is_mask_cheap {
            return self.run(code, item, true);
        }
        let all = code.all(item.lanes, &masks);
        if !is_store && is_near {
            return self.load_within_pages(code, &all);
        }
        self.either(code, &all, &mut |code, all| match (all, is_maskable) {
            (true, _) => self.unmasked(code),
            (false, true) => self.run(code, item, true),
            (false, false) => self.out_of_line(code, Part::best),
        })
    }

    fn unmasked(&self, code: &mut Code) -> Vec<String> {
        let (item, mut addresses) = (self.item, "0".to_owned());
        let Some(is_large) = &self.may_stream else { return self.run(code, item, false) };
        for part in &self.parts {
            match part.best() {
                Place::Strided { first, stride } if *stride == item.bytes() => {
                    let address = code.pure(format!("ptrtoint ptr {first} to i64"));
                    addresses = code.pure(format!("or i64 {address}, {addresses}"));
                }
                _ => return self.run(code, item, false),
            }
        }
        let excess = code.pure(format!("and i64 {addresses}, {}", code.stream_alignment(item) - 1));
        let is_aligned = code.pure(format!("icmp eq i64 {excess}, 0"));
        let streams = code.pure(format!("and i1 {is_aligned}, {is_large}"));
        self.either(code, &streams, &mut |code, streams| {
            self.run(code, Item { streams, ..item }, false)
        })
    }

    /// A vector that has an active lane and lies within one page can be read whole.
    fn load_within_pages(&self, code: &mut Code, all_active: &str) -> Vec<String> {
        let (item, mut pages) = (self.item, "0".to_owned());
        let mut places = Vec::new();
        for part in &self.parts {
            let (place, mask) = (part.best(), part.mask.as_deref().unwrap_or_default());
            let Some(((first, deltas), window)) = place.pattern(item.lanes).zip(place.window(item))
            else {
                return self.out_of_line(code, Part::best);
            };
            let lowest = code.moved(first, window.start);
            let lowest = code.or_sink(item.lanes, mask, &lowest);
            let start = code.pure(format!("ptrtoint ptr {lowest} to i64"));
            let last = code.pure(format!("add i64 {start}, {}", window.end - window.start - 1));
            let differing = code.pure(format!("xor i64 {start}, {last}"));
            pages = code.pure(format!("or i64 {differing}, {pages}"));
            let first = code.moved(&lowest, -window.start);
            places.push(match *place {
                Place::Strided { stride, .. } => Place::Strided { first, stride },
                _ => Place::Pattern { first, deltas },
            });
        }
        let is_within = code.pure(format!("icmp ult i64 {pages}, {PAGE}"));
        let is_safe = code.pure(format!("or i1 {is_within}, {all_active}"));
        self.either(code, &is_safe, &mut |code, is_safe| match is_safe {
            true => places.iter().flat_map(|place| code.load(item, place, None)).collect(),
            false => self.out_of_line(code, Part::best),
        })
    }

    fn run(&self, code: &mut Code, item: Item, masked: bool) -> Vec<String> {
        let mut words = Vec::new();
        for part in &self.parts {
            let mask = part.mask.as_deref().filter(|_| masked);
            match self.is_store() {
                true => code.store(item, part.best(), mask, &part.words),
                false => words.extend(code.load(item, part.best(), mask)),
            }
        }
        words
    }

    fn out_of_line(&self, code: &mut Code, place: fn(&Part) -> &Place) -> Vec<String> {
        let one = |part: &Part| {
            code.move_out_of_line(self.item, place(part), part.mask.as_deref(), &part.words)
        };
        self.parts.iter().flat_map(one).collect()
    }
}
