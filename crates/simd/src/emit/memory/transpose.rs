//! Turns one record for each lane into one vector for each field, and back.
//!
//! Moving records whole and shuffling them in registers costs far less than a gather for each field.

use weftcl_ir::Type;

use super::place::Item;
use crate::emit::text::{Code, scalar, vector};

impl Code<'_> {
    /// Vectors of `width` elements, end to end and padded to a power of two; and that type.
    pub fn concatenate(
        &mut self,
        element: Type,
        mut width: u32,
        mut parts: Vec<String>,
    ) -> (String, String) {
        parts.resize(parts.len().next_power_of_two(), "poison".into());
        while parts.len() > 1 {
            let ty = vector(scalar(element), width);
            width *= 2;
            parts = parts
                .chunks(2)
                .map(|pair| self.shuffle(&ty, &pair[0], &pair[1], 0..width))
                .collect();
        }
        (parts.remove(0), vector(scalar(element), width))
    }

    /// Transposes each square of `count` vectors by `count` lanes, which is 128 bits wide, so that
    /// no shuffle crosses such a part.
    fn transpose(&mut self, item: Item, rows: &[String]) -> Vec<String> {
        let Item { count, lanes, .. } = item;
        let ty = self.ty(item.ty, lanes);
        let mut mix = |a: &str, b: &str, picks: &[(u32, u32)]| {
            let pick = |i: u32| {
                (i / count * count)
                    + picks[(i % count) as usize].0 * lanes
                    + picks[(i % count) as usize].1
            };
            self.shuffle(&ty, a, b, (0..lanes).map(pick))
        };
        if count == 2 {
            return (0..2).map(|i| mix(&rows[0], &rows[1], &[(0, i), (1, i)])).collect();
        }
        let halves = [0, 2].map(|i| {
            [0, 2].map(|r| mix(&rows[r], &rows[r + 1], &[(0, i), (1, i), (0, i + 1), (1, i + 1)]))
        });
        let columns = halves.iter().flat_map(|pair| [(pair, 0), (pair, 2)]);
        columns.map(|([a, b], i)| mix(a, b, &[(0, i), (0, i + 1), (1, i), (1, i + 1)])).collect()
    }

    pub(super) fn records_to_fields(&mut self, item: Item, records: &[String]) -> Vec<String> {
        let row = |first: usize| {
            let parts = records[first..].iter().step_by(item.count as usize).cloned().collect();
            self.concatenate(item.ty, item.count, parts).0
        };
        let rows: Vec<_> = (0..item.count as usize).map(row).collect();
        self.transpose(item, &rows)
    }

    pub(super) fn fields_to_records(&mut self, item: Item, fields: &[String]) -> Vec<String> {
        let (rows, ty) = (self.transpose(item, fields), self.ty(item.ty, item.lanes));
        let record = |lane: u32| {
            let (row, first) = (lane % item.count, lane / item.count * item.count);
            self.shuffle(&ty, &rows[row as usize], "poison", first..first + item.count)
        };
        (0..item.lanes).map(record).collect()
    }
}
