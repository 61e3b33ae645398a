//! Bit fields and dot products of bytes.

use super::*;

#[test]
fn every_bit_field_is_moved() {
    on_both_tiers(|| {
        let s = Setup::new();
        for (ty, width) in [("char", 8), ("int", 32), ("long", 64)] {
            let source = format!(
                "kernel void k(global ulong4 *all) {{
                    global ulong4 *row = all + get_global_id(0);
                    {ty} base = row->x, insert = row->y;
                    uint offset = row->z, count = row->w;
                    *row = (ulong4)((u{ty})bitfield_insert(({ty}2)base, ({ty}2)insert, offset, count).y,
                        (u{ty})bitfield_extract_signed((u{ty})base, offset, count),
                        bitfield_extract_unsigned(base, offset, count), (u{ty})bit_reverse(base));
                }}"
            );
            let fields = (0..=width).flat_map(|at| (0..=width - at).map(move |count| (at, count)));
            let mut words =
                seeded(9000).map(|bits| u64::from(bits).wrapping_mul(0x9e37_79b9_7f4a_7c15));
            let mut word = || words.next().unwrap() >> (64 - width);
            let rows = Vec::from_iter(fields.map(|(at, count)| [word(), word(), at, count]));
            let ones = |count: u64| ((1u128 << count) - 1) as u64;
            let found = run(&s, kernel(&s, &source), &rows, &[rows.len()], &[15]);
            for (&[base, insert, at, count], found) in rows.iter().zip(found) {
                let up = |bits: u64| (u128::from(bits) << at) as u64;
                let field = (u128::from(base) >> at) as u64 & ones(count);
                let fill = if field > ones(count) / 2 { ones(width) & !ones(count) } else { 0 };
                let inserted = base & !up(ones(count)) | up(insert & ones(count));
                let expected = [inserted, field | fill, field, base.reverse_bits() >> (64 - width)];
                assert_eq!(found, expected, "{count} bits at {at} of the {ty} {base:#x}");
            }
        }
    });
}

#[test]
fn bytes_are_multiplied_and_summed() {
    on_both_tiers(|| {
        let s = Setup::new();
        let kinds = [("uu", "uint"), ("ss", "int"), ("us", "int"), ("su", "int")];
        for (signs, result) in kinds {
            let signed = [signs.starts_with('s'), signs.ends_with('s')];
            let [left, right] = signed.map(|signed| if signed { "as_char4" } else { "as_uchar4" });
            let source = format!(
                "kernel void k(global uint4 *all) {{
                    uint4 v = all[get_global_id(0)];
                    {result} sum = v.z;
                    all[get_global_id(0)] = (uint4)(
                        dot({left}(v.x), {right}(v.y)), dot_4x8packed_{signs}_{result}(v.x, v.y),
                        dot_acc_sat({left}(v.x), {right}(v.y), sum),
                        dot_acc_sat_4x8packed_{signs}_{result}(v.x, v.y, sum));
                }}"
            );
            let words = Vec::from_iter(seeded(120));
            let sums = [0, 0x7fff_fff0, 0x8000_0010, 0xffff_fff0].into_iter().cycle();
            let rows =
                Vec::from_iter(words.chunks(2).zip(sums).map(|(it, sum)| [it[0], it[1], sum, 0]));
            let expected = rows.iter().map(|row| {
                let byte = |side: usize, at: usize| match row[side].to_le_bytes()[at] {
                    byte if signed[side] => i32::from(byte as i8),
                    byte => i32::from(byte),
                };
                let product = (0..4).map(|at| byte(0, at) * byte(1, at)).sum::<i32>();
                let sum = match result {
                    "uint" => row[2].saturating_add(product as u32),
                    _ => (row[2] as i32).saturating_add(product) as u32,
                };
                [product as u32, product as u32, sum, sum]
            });
            assert!(expected.eq(run(&s, kernel(&s, &source), &rows, &[60], &[20])), "{signs}");
        }
    });
}
