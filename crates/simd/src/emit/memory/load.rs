//! Loads one vector, by the cheapest means that its addresses allow.

use weftcl_ir::Type;

use super::place::{Item, Place};
use crate::Isa;
use crate::emit::text::{Code, scalar, suffix, vector};

/// The widest spread, in items for each lane, at which loading everything and shuffling pays.
const SPARSEST: i64 = 4;

impl Code<'_> {
    /// One vector for each field. Inactive lanes hold anything.
    pub fn load(&mut self, item: Item, place: &Place, mask: Option<&str>) -> Vec<String> {
        let Item { ty, count, lanes, .. } = item;
        if let Some(joined) = item.joined() {
            let pairs = self.load(joined, place, mask).remove(0);
            let wide = vector(scalar(ty), 2 * lanes);
            let fields = self.pure(format!("bitcast <{lanes} x i64> {pairs} to {wide}"));
            let field =
                |first| self.shuffle(&wide, &fields, "poison", (0..lanes).map(|i| 2 * i + first));
            return (0..2).map(field).collect();
        }
        if count > 1 {
            let record = vector(scalar(ty), count);
            let pointers = self.pointers(lanes, place, mask);
            let load = |pointer| self.inst(format_args!("load {record}, ptr {pointer}, align 1"));
            let records: Vec<_> = pointers.iter().map(load).collect();
            return self.records_to_fields(item, &records);
        }
        vec![self.load_elements(item, place, mask)]
    }

    pub(super) fn load_elements(
        &mut self,
        item: Item,
        place: &Place,
        mask: Option<&str>,
    ) -> String {
        let Item { ty, lanes, .. } = item;
        let text = self.ty(ty, lanes);
        let whole = |code: &mut Self, pointer: &str| {
            code.inst(format_args!("load {text}, ptr {pointer}, align 1"))
        };
        match (place, mask) {
            (Place::Strided { first, stride: 0 }, None) => {
                let value = self.inst(format_args!("load {}, ptr {first}, align 1", scalar(ty)));
                return self.splat(ty, lanes, &value);
            }
            (&Place::Strided { ref first, stride }, _)
                if item.is_dense(stride) && (mask.is_none() || self.can_mask(item)) =>
            {
                let lowest = self.moved(first, stride.min(0) * i64::from(lanes - 1));
                let value = match mask {
                    None => whole(self, &lowest),
                    Some(mask) => {
                        let bits = self.dense_mask(lanes, mask, stride);
                        let (name, truths) =
                            (format!("masked.load.{}.p0", suffix(ty, lanes)), vector("i1", lanes));
                        let args = [
                            ("ptr", &*lowest),
                            ("i32", "1"),
                            (&truths, &bits),
                            (&text, "zeroinitializer"),
                        ];
                        let call = self.intrinsic_text(&text, &name, &args);
                        self.inst(call)
                    }
                };
                return self.in_memory_order(&text, lanes, &value, stride);
            }
            _ => {}
        }
        let quick = match mask {
            None => self.load_window(item, place),
            Some(_) => None,
        };
        if let Some(value) = quick.or_else(|| self.gather(item, place, mask)) {
            return value;
        }
        let pointers = self.pointers(lanes, place, mask);
        pointers.iter().enumerate().fold("poison".into(), |all, (lane, pointer)| {
            let value = self.inst(format_args!("load {}, ptr {pointer}, align 1", scalar(ty)));
            self.pure(format!("insertelement {text} {all}, {} {value}, i32 {lane}", scalar(ty)))
        })
    }

    /// Loads all that lies between the lanes, and no further, and picks their elements out.
    fn load_window(&mut self, item: Item, place: &Place) -> Option<String> {
        let ((first, deltas), window) = (place.pattern(item.lanes)?, place.window(item)?);
        let size = item.bytes();
        let count = (window.end - window.start) / size;
        if count < 2
            || count > SPARSEST * i64::from(item.lanes)
            || deltas.iter().any(|d| d % size != 0)
        {
            return None;
        }
        // The last piece overlaps the one before it.
        let piece = (1 << count.ilog2()).min(i64::from(4 * self.isa.lanes()) / size);
        let starts: Vec<_> =
            (0..count).step_by(piece as usize).map(|at| at.min(count - piece)).collect();
        let ty = vector(scalar(item.ty), piece as u32);
        let load = |start: &i64| {
            let pointer = self.moved(first, window.start + start * size);
            self.inst(format_args!("load {ty}, ptr {pointer}, align 1"))
        };
        let pieces = starts.iter().map(load).collect();
        let (all, ty) = self.concatenate(item.ty, piece as u32, pieces);
        let picks = deltas.iter().map(|delta| {
            let element = (delta - window.start) / size;
            let index = element / piece;
            (index * piece + element - starts[index as usize]) as u32
        });
        Some(self.shuffle(&ty, &all, "poison", picks))
    }

    /// The processor's own gather, where it has one and the addresses are not constants.
    fn gather(&mut self, item: Item, place: &Place, mask: Option<&str>) -> Option<String> {
        let Item { ty, lanes, .. } = item;
        let text = self.ty(ty, lanes);
        let all = self.constant(Type::I1, lanes, 1);
        let is_worthwhile = mask.is_some() || place.pattern(lanes).is_none();
        let mask = is_worthwhile.then(|| mask.unwrap_or(&all))?;
        if self.isa == Isa::Avx512 && ty.bytes() >= 4 && lanes >= 8 {
            let (pointers, truths) = (self.pointer_vector(lanes, place), vector("i1", lanes));
            let (name, pointer) =
                (format!("masked.gather.{}.v{lanes}p0", suffix(ty, lanes)), vector("ptr", lanes));
            let args = [
                (&*pointer, &*pointers),
                ("i32", "1"),
                (&truths, mask),
                (&text, "zeroinitializer"),
            ];
            let call = self.intrinsic_text(&text, &name, &args);
            return Some(self.inst(call));
        }
        if self.isa != Isa::Avx2 || ty.bytes() != 4 || lanes != 8 {
            return None;
        }
        let (base, offsets) = self.offsets(lanes, place)?;
        let words = "<8 x i32>";
        let args = [
            (words, "zeroinitializer"),
            ("ptr", &base),
            (words, &offsets),
            (words, mask),
            ("i8", "1"),
        ];
        let call = self.intrinsic_text(words, "x86.avx2.gather.d.d.256", &args);
        let words = self.inst(call);
        Some(self.convert("bitcast", Type::I32, ty, lanes, &words))
    }
}
