//! Stores one vector, by the cheapest means that its addresses allow.

use weftcl_ir::Type;

use super::place::{Item, Place};
use crate::Isa;
use crate::emit::text::{Code, scalar, suffix, vector};

fn manner(item: Item, align: i64) -> String {
    if item.streams { format!("align {align}, !nontemporal !2") } else { "align 1".into() }
}

impl Code<'_> {
    /// Takes one vector for each field. Of lanes with one address, the last wins.
    pub fn store(&mut self, item: Item, place: &Place, mask: Option<&str>, fields: &[String]) {
        let Item { ty, count, lanes, .. } = item;
        let text = self.ty(ty, lanes);
        if let Some(joined) = item.joined() {
            let picks = (0..2 * lanes).map(|i| i / 2 + i % 2 * lanes);
            let mixed = self.shuffle(&text, &fields[0], &fields[1], picks);
            let wide = vector(scalar(ty), 2 * lanes);
            let pairs = self.pure(format!("bitcast {wide} {mixed} to <{lanes} x i64>"));
            return self.store(joined, place, mask, &[pairs]);
        }
        if let Place::Strided { first, stride } = place
            && count == 3
            && (*stride, mask) == (item.bytes(), None)
        {
            let (all, wide) = self.concatenate(ty, lanes, fields.to_vec());
            let picks = (0..3 * lanes).map(|i| i % 3 * lanes + i / 3);
            let (mixed, ty) =
                (self.shuffle(&wide, &all, "poison", picks), vector(scalar(ty), 3 * lanes));
            return self.line(format_args!("store {ty} {mixed}, ptr {first}, align 1"));
        }
        if count == 3 {
            self.move_out_of_line(item, place, mask, fields);
            return;
        }
        let values = match *place {
            Place::Strided { ref first, stride } if item.is_dense(stride) => {
                if self.store_dense(item, (first, stride), mask, &fields[0]) {
                    return;
                }
                self.elements(item, &fields[0])
            }
            Place::Strided { ref first, stride: 0 } if count == 1 => {
                return self.store_last(item, first, mask, &fields[0]);
            }
            Place::Pattern { .. } if mask.is_none() && self.store_permuted(item, place, fields) => {
                return;
            }
            _ if count > 1 => self.fields_to_records(item, fields),
            _ if self.isa == Isa::Avx512
                && ty.bytes() >= 4
                && lanes >= 8
                && (mask.is_some() || place.pattern(lanes).is_none()) =>
            {
                let all = self.constant(Type::I1, lanes, 1);
                let (pointers, truths) = (self.pointer_vector(lanes, place), vector("i1", lanes));
                let (name, pointer) = (
                    format!("masked.scatter.{}.v{lanes}p0", suffix(ty, lanes)),
                    vector("ptr", lanes),
                );
                let args = [
                    (&*text, &*fields[0]),
                    (&pointer, &pointers),
                    ("i32", "1"),
                    (&truths, mask.unwrap_or(&all)),
                ];
                let call = self.intrinsic_text("void", &name, &args);
                return self.line(call);
            }
            _ => self.elements(item, &fields[0]),
        };
        let record = vector(scalar(ty), count);
        for (value, pointer) in values.iter().zip(self.pointers(lanes, place, mask)) {
            self.line(format_args!(
                "store {record} {value}, ptr {pointer}, {}",
                manner(item, item.bytes())
            ));
        }
    }

    /// Whether a masked dense store is a load, a blend and a store. The instruction for it takes
    /// some processors many times as long.
    pub(super) fn blends_in_place(&self, item: Item) -> bool {
        let overhang = item.bytes() * i64::from(item.lanes);
        item.is_own && !self.has_mask_registers() && overhang <= weftcl_abi::OVERHANG as i64
    }

    /// What the address of a vector must be a multiple of for it to be streamed.
    pub(super) fn stream_alignment(&self, item: Item) -> i64 {
        (item.bytes() * i64::from(item.lanes)).min((4 * self.isa.lanes()).into())
    }

    /// False if the mask rules out a single store.
    fn store_dense(
        &mut self,
        item: Item,
        (first, stride): (&str, i64),
        mask: Option<&str>,
        value: &str,
    ) -> bool {
        let Item { ty, lanes, .. } = item;
        let (text, truths) = (self.ty(ty, lanes), vector("i1", lanes));
        let mut lowest = self.moved(first, stride.min(0) * i64::from(lanes - 1));
        let mut value = self.in_memory_order(&text, lanes, value, stride);
        if let Some(mask) = mask {
            let bits = self.dense_mask(lanes, mask, stride);
            if self.blends_in_place(item) {
                lowest = self.or_sink(lanes, mask, &lowest);
                // Unless it is volatile, LLVM 22 makes the masked instruction of these three.
                let old = self.inst(format_args!("load volatile {text}, ptr {lowest}, align 1"));
                value = self.pure(format!("select {truths} {bits}, {text} {value}, {text} {old}"));
            } else if self.can_mask(item) && item.bytes() * i64::from(lanes) >= 4 {
                // `fence_masked_stores`, in `llvm/src/flaws.rs`, can guard only whole words.
                let name = format!("masked.store.{}.p0", suffix(ty, lanes));
                let args = [(&*text, &*value), ("ptr", &lowest), ("i32", "1"), (&truths, &bits)];
                let call = self.intrinsic_text("void", &name, &args);
                self.line(call);
                return true;
            } else {
                return false;
            }
        }
        let manner = manner(item, self.stream_alignment(item));
        self.line(format_args!("store {text} {value}, ptr {lowest}, {manner}"));
        true
    }

    /// False unless the lanes fill a vector in some other order.
    fn store_permuted(&mut self, item: Item, place: &Place, fields: &[String]) -> bool {
        let (Some((first, deltas)), Some(window), [value]) =
            (place.pattern(item.lanes), place.window(item), fields)
        else {
            return false;
        };
        let lane_at = |index: u32| {
            deltas.iter().position(|&d| d == window.start + item.bytes() * i64::from(index))
        };
        let Some(picks) = (0..item.lanes).map(lane_at).collect::<Option<Vec<_>>>() else {
            return false;
        };
        let (ty, lowest) = (self.ty(item.ty, item.lanes), self.moved(first, window.start));
        let value = self.shuffle(&ty, value, "poison", picks.into_iter().map(|lane| lane as u32));
        self.line(format_args!("store {ty} {value}, ptr {lowest}, align 1"));
        true
    }

    /// Stores the last active lane.
    fn store_last(&mut self, item: Item, pointer: &str, mask: Option<&str>, value: &str) {
        let Item { ty, lanes, .. } = item;
        let (pointer, lane) = match mask {
            None => (pointer.to_owned(), (lanes - 1).to_string()),
            Some(mask) => {
                let bits = self.packed_word(lanes, mask);
                let bits = self.pure(format!("or i32 {bits}, 1"));
                let call =
                    self.intrinsic_text("i32", "ctlz.i32", &[("i32", &bits), ("i1", "false")]);
                let zeros = self.pure(call);
                (self.or_sink(lanes, mask, pointer), self.pure(format!("xor i32 {zeros}, 31")))
            }
        };
        let value = self.extract(ty, lanes, value, lane);
        self.line(format_args!("store {} {value}, ptr {pointer}, align 1", scalar(ty)));
    }

    fn elements(&mut self, item: Item, value: &str) -> Vec<String> {
        (0..item.lanes).map(|lane| self.extract(item.ty, item.lanes, value, lane)).collect()
    }
}
