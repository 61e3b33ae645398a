//! Where the lanes of one vector point, and what each moves.
//!
//! An *item* is what one lane moves: one element, or a record of a few adjacent ones.

use std::ops::Range;

use weftcl_ir::Type;

use crate::Isa;
use crate::emit::text::{Code, SINK_BYTES, constants};

/// Where the lanes of a vector point.
#[derive(Clone)]
pub enum Place {
    /// Lane `i` is `stride * i` bytes after the pointer.
    Strided { first: String, stride: i64 },
    /// Each lane is a constant number of bytes after the pointer.
    Pattern { first: String, deltas: Vec<i64> },
    /// A pointer and a vector of signed 32-bit offsets.
    Offsets { base: String, offsets: String },
    /// A vector of 64-bit addresses.
    Pointers(String),
}

#[derive(Clone, Copy)]
pub struct Item {
    pub ty: Type,
    /// One, the fields of a record of 8 or 16 bytes, or three that fill their stride.
    pub count: u32,
    pub lanes: u32,
    /// Whether no other thread can see the memory, and a vector may overhang its object.
    pub is_own: bool,
    /// Whether a store goes around the caches. It is then dense, unmasked and aligned.
    pub streams: bool,
}

impl Item {
    pub fn bytes(self) -> i64 {
        i64::from(self.ty.bytes() * self.count)
    }

    /// Whether the lanes of this stride fill a vector, forwards or backwards.
    pub fn is_dense(self, stride: i64) -> bool {
        self.count != 3 && self.bytes() <= 8 && stride.abs() == self.bytes()
    }

    /// A pair of 32-bit fields is moved as one 64-bit element.
    pub(super) fn joined(self) -> Option<Self> {
        (self.count == 2 && self.bytes() == 8).then_some(Self { ty: Type::I64, count: 1, ..self })
    }
}

impl Place {
    /// A pointer, and each lane's distance from it, if those are constants.
    pub(super) fn pattern(&self, lanes: u32) -> Option<(&str, Vec<i64>)> {
        match self {
            Self::Strided { first, stride } => {
                Some((first, (0..lanes).map(|lane| stride.wrapping_mul(lane.into())).collect()))
            }
            Self::Pattern { first, deltas } => Some((first, deltas.clone())),
            Self::Offsets { .. } | Self::Pointers(_) => None,
        }
    }

    /// The bytes from the first lane's pointer that hold all the items, if they are few.
    pub(super) fn window(&self, item: Item) -> Option<Range<i64>> {
        let (_, deltas) = self.pattern(item.lanes)?;
        let (low, high) = (*deltas.iter().min()?, *deltas.iter().max()?);
        let size = high.checked_sub(low)?.checked_add(item.bytes())?;
        (size <= SINK_BYTES.into()).then_some(low..low + size)
    }
}

impl Code<'_> {
    /// Whether the processor can skip the inactive lanes of a dense access.
    pub fn can_mask(&self, item: Item) -> bool {
        self.isa == Isa::Avx512 || self.isa == Isa::Avx2 && item.bytes() >= 4 && item.lanes >= 4
    }

    /// The pointer, or the sink if no lane is active.
    pub fn or_sink(&mut self, lanes: u32, mask: &str, pointer: &str) -> String {
        let (any, sink) = (self.any(lanes, &[mask.to_owned()]), self.sink());
        self.pure(format!("select i1 {any}, ptr {pointer}, ptr {sink}"))
    }

    pub(super) fn in_memory_order(
        &mut self,
        ty: &str,
        lanes: u32,
        value: &str,
        stride: i64,
    ) -> String {
        if stride > 0 { value.into() } else { self.shuffle(ty, value, "poison", (0..lanes).rev()) }
    }

    pub(super) fn dense_mask(&mut self, lanes: u32, mask: &str, stride: i64) -> String {
        let mask = self.in_memory_order(&self.ty(Type::I1, lanes), lanes, mask, stride);
        self.as_bits(lanes, &mask)
    }

    /// A pointer and 32-bit offsets from it.
    pub(super) fn offsets(&mut self, lanes: u32, place: &Place) -> Option<(String, String)> {
        if let Place::Offsets { base, offsets } = place {
            return Some((base.clone(), offsets.clone()));
        }
        let (first, deltas) = place.pattern(lanes)?;
        let fit = deltas.iter().all(|&delta| i32::try_from(delta).is_ok());
        fit.then(|| (first.into(), constants(Type::I32, deltas.iter().map(|&delta| delta as u64))))
    }

    /// The same lanes, some bytes further on.
    pub(super) fn shifted(&mut self, lanes: u32, place: &Place, bytes: i64) -> Place {
        let mut place = place.clone();
        match &mut place {
            Place::Strided { first, .. }
            | Place::Pattern { first, .. }
            | Place::Offsets { base: first, .. } => {
                *first = self.moved(first, bytes);
            }
            Place::Pointers(all) => {
                *all = self.plain_imm("add", Type::I64, lanes, all, bytes as u64)
            }
        }
        place
    }

    /// The lanes' addresses as 64-bit integers.
    pub fn addresses(&mut self, lanes: u32, place: &Place) -> String {
        let (base, offsets) = match (place, place.pattern(lanes)) {
            (_, Some((first, deltas))) => {
                (first, constants(Type::I64, deltas.into_iter().map(|delta| delta as u64)))
            }
            (Place::Offsets { base, offsets }, _) => {
                (base.as_str(), self.convert("sext", Type::I32, Type::I64, lanes, offsets))
            }
            (Place::Pointers(addresses), _) => return addresses.clone(),
            (Place::Strided { first, .. } | Place::Pattern { first, .. }, None) => {
                (first.as_str(), "zeroinitializer".into())
            }
        };
        let base = self.pure(format!("ptrtoint ptr {base} to i64"));
        let base = self.splat(Type::I64, lanes, &base);
        self.plain("add", Type::I64, lanes, &base, &offsets)
    }

    pub(super) fn pointer_vector(&mut self, lanes: u32, place: &Place) -> String {
        if let Some((base, offsets)) = self.offsets(lanes, place) {
            return self.pure(format!("getelementptr i8, ptr {base}, <{lanes} x i32> {offsets}"));
        }
        let addresses = self.addresses(lanes, place);
        self.pure(format!("inttoptr <{lanes} x i64> {addresses} to <{lanes} x ptr>"))
    }

    /// Each lane's pointer; the sink for an inactive one.
    pub fn pointers(&mut self, lanes: u32, place: &Place, mask: Option<&str>) -> Vec<String> {
        if let Some((first, deltas)) = place.pattern(lanes).filter(|_| mask.is_none()) {
            return deltas.into_iter().map(|delta| self.moved(first, delta)).collect();
        }
        let addresses = match (place, mask) {
            (Place::Offsets { base, offsets }, None) => {
                let offsets = self.through_memory(Type::I32, lanes, offsets);
                let pointer =
                    |offset| self.pure(format!("getelementptr i8, ptr {base}, i32 {offset}"));
                return offsets.iter().map(pointer).collect();
            }
            (_, None) => self.addresses(lanes, place),
            (_, Some(mask)) => {
                let (addresses, sink) = (self.addresses(lanes, place), self.sink());
                let sink = self.pure(format!("ptrtoint ptr {sink} to i64"));
                let sink = self.splat(Type::I64, lanes, &sink);
                self.select(Type::I64, lanes, mask, &addresses, &sink)
            }
        };
        let addresses = self.through_memory(Type::I64, lanes, &addresses);
        addresses
            .iter()
            .map(|address| self.pure(format!("inttoptr i64 {address} to ptr")))
            .collect()
    }

    /// The lanes of a vector in scalar registers. One store and a load for each are cheaper than
    /// extracting them, which LLVM would do instead if the loads were not volatile.
    fn through_memory(&mut self, ty: Type, lanes: u32, value: &str) -> Vec<String> {
        let (text, spare) = (self.ty(ty, lanes), self.spare());
        self.line(format_args!("store {text} {value}, ptr {spare}, align 16"));
        let lane = |lane: u32| {
            let pointer = self.moved(&spare, (lane * ty.bytes()).into());
            self.inst(format_args!("load volatile {ty}, ptr {pointer}"))
        };
        (0..lanes).map(lane).collect()
    }
}
