//! What the disk cache holds for one kernel: an index of its variants, and an object for each.
//!
//! The index lets a new process run the best known code from its first launch, with no compiler at
//! all. The formats are lists of words, and belong to this build alone, as the names do.

use weftcl_abi::Needs;
use weftcl_simd::{Interest, Request};

use super::facts::Guard;
use super::policy::Standing;
use crate::code::{Shape, TunedObject};
use crate::os::claim::Claim;
use crate::os::store::{Digest, Store};

/// The index keeps the newest.
const MOST_VARIANTS: usize = 48;

pub struct Cache {
    store: Store,
    kernel: u128,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Index {
    pub interest: Interest,
    pub compile_ns: u64,
    pub variants: Vec<Standing>,
}

impl Cache {
    pub fn new(store: Store, kernel: u128) -> Self {
        Self { store, kernel }
    }

    pub fn index(&self) -> Option<Index> {
        let bytes = self.store.read(self.kernel)?;
        let words = &mut Words(&bytes);
        let (compile_ns, local_size) = (words.next()?, words.next()? == 1);
        let args = words.list(|words| Some(words.next()? == 1))?;
        let variants = words.list(|words| {
            let [best, tried, choices, x, y, z] = words.array()?.map(|word| word as usize);
            let demands =
                words.list(|words| words.array().map(|[is, w]| (is == 1).then_some(w)))?;
            let guard = Guard { words: demands, extent: [x, y, z].map(|log2| log2 as u8) };
            Some(Standing { guard, best: best.checked_sub(1), tried, choices })
        })?;
        Some(Index { interest: Interest { local_size, args }, compile_ns, variants })
    }

    /// Adds to the index. If two processes do so at once, one addition may be lost.
    pub fn remember(&self, interest: &Interest, compile_ns: u64, standing: Standing) {
        let mut variants = self.index().map_or(Vec::new(), |index| index.variants);
        variants.retain(|each| each.guard != standing.guard);
        variants.push(standing);
        variants.drain(..variants.len().saturating_sub(MOST_VARIANTS));

        let mut words = vec![compile_ns, interest.local_size.into(), interest.args.len() as u64];
        words.extend(interest.args.iter().map(|&wanted| u64::from(wanted)));
        words.push(variants.len() as u64);
        for Standing { guard, best, tried, choices } in variants {
            words.extend(
                [best.map_or(0, |choice| choice + 1), tried, choices].map(|count| count as u64),
            );
            words.extend(guard.extent.map(u64::from));
            words.push(guard.words.len() as u64);
            words.extend(guard.words.iter().flat_map(|w| [w.is_some().into(), w.unwrap_or(0)]));
        }
        self.store.write(self.kernel, &to_bytes(&words));
    }

    fn name(&self, request: &Request) -> u128 {
        Digest::default().add((self.kernel, request)).name()
    }

    pub fn object(&self, request: &Request) -> Option<TunedObject> {
        to_object(&self.store.read(self.name(request))?)
    }

    /// See [`Store::read_or_claim`].
    pub fn object_or_claim(&self, request: &Request) -> Result<Option<TunedObject>, Claim> {
        self.store.read_or_claim(self.name(request)).map(|bytes| to_object(&bytes))
    }

    pub fn keep(&self, request: &Request, object: &TunedObject) {
        let Shape { needs, tile: [x, y, z], width, choices } = object.shape;
        let Needs { scratch_fixed, scratch_per_item } = needs;
        let mut words = vec![scratch_fixed, scratch_per_item];
        words.extend([x, y, z, width, choices as u32].map(u64::from));
        self.store.write(self.name(request), &[&to_bytes(&words), &object.elf[..]].concat());
    }
}

fn to_object(bytes: &[u8]) -> Option<TunedObject> {
    let mut words = Words(bytes);
    let needs = Needs { scratch_fixed: words.next()?, scratch_per_item: words.next()? };
    let [x, y, z, width, choices] = words.array()?.map(|word| word as u32);
    let shape = Shape { needs, tile: [x, y, z], width, choices: choices as usize };
    Some(TunedObject { shape, elf: words.0.to_vec() })
}

fn to_bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

struct Words<'a>(&'a [u8]);

impl Words<'_> {
    fn next(&mut self) -> Option<u64> {
        let (word, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u64::from_le_bytes(*word))
    }

    fn array<const N: usize>(&mut self) -> Option<[u64; N]> {
        (0..N).map(|_| self.next()).collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.next()?).map(|_| item(self)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use weftcl_simd::Isa;

    #[test]
    fn indexes_and_objects_come_back_as_they_went_in() {
        let directory = std::env::temp_dir().join(format!("weft-cache-{}", std::process::id()));
        let cache = Cache::new(Store::new(&directory), 1);
        let interest = Interest { local_size: true, args: vec![false, true] };
        let standing = |word, best| {
            let guard = Guard { words: vec![None, Some(word)], extent: [9, 3, 0] };
            Standing { guard, best, tried: 3, choices: 4 }
        };
        for (word, best) in [(0, Some(1)), (u64::MAX, None), (0, Some(0))] {
            cache.remember(&interest, 77, standing(word, best));
        }
        let variants = vec![standing(u64::MAX, None), standing(0, Some(0))];
        assert_eq!(cache.index(), Some(Index { interest, compile_ns: 77, variants }));

        let needs = Needs { scratch_fixed: 1 << 40, scratch_per_item: 2 };
        let shape = Shape { needs, tile: [3, 4, 5], width: 6, choices: 7 };
        let (object, request) =
            (TunedObject { shape, elf: vec![8, 9] }, Request::general(Isa::Avx2));
        cache.keep(&request, &object);
        assert_eq!(cache.object(&request), Some(object));
        assert_eq!(cache.object(&Request { choice: 1, ..request }), None);
        std::fs::remove_dir_all(directory).unwrap();
    }
}
