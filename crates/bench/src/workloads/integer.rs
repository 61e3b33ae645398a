//! Sorting, searching and hashing.

use super::sum;
use crate::job::{Arg, Job, int};

pub fn radix_pass(job: &mut Job) {
    let count = job.size(1 << 20, 256);
    let mut keys = job.random(count, |bits| bits);
    let args = [job.input(&keys), job.output::<u32>(count), int(12)];
    job.launch("radix_pass", &[count], &[128], &args);
    keys.chunks_mut(128).for_each(|group| group.sort_by_key(|key| key >> 12 & 15));
    job.expect(args[1], 0.0, move |i| keys[i]);
}

pub fn group_scan(job: &mut Job) {
    job.options = "-cl-std=CL3.0";
    let count = job.size(1 << 21, 512);
    let counts = job.random(count, |bits| bits >> 24);
    let weights = job.random(count, |bits| bits as f32);
    let args = [
        job.input(&counts),
        job.input(&weights),
        job.output::<u32>(count),
        job.output::<f32>(count),
    ];
    job.launch("group_scan", &[count], &[256], &args);
    job.expect(args[2], 0.0, move |i| counts[i & !255..i].iter().sum::<u32>());
    job.expect(args[3], 1e-4, move |i| {
        let first = |count| sum(count, |id| weights[(i & !255) + id]);
        first(i % 256 + 1) / first(256)
    });
}

pub fn sub_group_sums(job: &mut Job) {
    job.options = "-cl-std=CL3.0";
    let groups = job.size(1 << 14, 2);
    let values = job.random(256 * groups, |bits| bits >> 8);
    let args = [job.input(&values), job.output::<u32>(groups)];
    job.launch("sub_group_sums", &[values.len()], &[256], &args);
    job.expect(args[1], 0.0, move |group| values[256 * group..][..256].iter().sum::<u32>());
}

pub fn group_sort(job: &mut Job) {
    let count = job.size(1 << 19, 512);
    let mut keys = job.random(count, |bits| bits);
    let args = [job.input(&keys), job.output::<u32>(count), Arg::Local(4 * 512)];
    job.launch("group_sort", &[count / 2], &[256], &args);
    keys.chunks_mut(512).for_each(<[u32]>::sort);
    job.expect(args[1], 0.0, move |i| keys[i]);
}

pub fn binary_search(job: &mut Job) {
    let sizes = [job.size(100_000, 100), job.size(1 << 19, 128)];
    let [mut keys, queries] = sizes.map(|count| job.random(count, |bits| bits));
    keys.sort();
    let args =
        [job.input(&keys), job.input(&queries), job.output::<u32>(queries.len()), int(keys.len())];
    job.launch("binary_search", &[queries.len()], &[128], &args);
    job.expect(args[2], 0.0, move |i| keys.partition_point(|key| *key < queries[i]) as u32);
}

pub fn text_search(job: &mut Job) {
    let (blocks, pattern) = (job.size(1024, 1), b"gatta");
    let text = job.random(blocks * 4096 + pattern.len() - 1, |bits| b"acgt"[bits as usize >> 30]);
    let args = [
        job.input(&text),
        job.input(pattern),
        job.in_place(&vec![0u32; blocks]),
        int(pattern.len()),
    ];
    job.launch("text_search", &[blocks * 4096], &[256], &args);
    job.expect(args[2], 0.0, move |block| {
        text[block * 4096..].windows(pattern.len()).take(4096).filter(|at| at == pattern).count()
            as u32
    });
}

pub fn md5(job: &mut Job) {
    let (count, salt) = (job.size(1 << 20, 64), 0x7466_6577);
    let sines = Vec::from_iter((1..=64).map(|i| (f64::from(i).sin().abs() * 2f64.powi(32)) as u32));
    let args = [job.input(&sines), job.output::<u32>(count), int(salt as usize)];
    job.launch("md5", &[count], &[64], &args);
    job.expect(args[1], 0.0, move |candidate| {
        let message = [candidate as u32, salt, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 64, 0];
        let start = [0x6745_2301u32, 0xefcd_ab89, 0x98ba_dcfe, 0x1032_5476];
        let end = (0..64).fold(start, |[a, b, c, d], i| {
            let (mixed, word, shifts) = match i / 16 {
                0 => (b & c | !b & d, i, [7, 12, 17, 22]),
                1 => (d & b | !d & c, 5 * i + 1, [5, 9, 14, 20]),
                2 => (b ^ c ^ d, 3 * i + 5, [4, 11, 16, 23]),
                _ => (c ^ (b | !d), 7 * i, [6, 10, 15, 21]),
            };
            let total =
                [mixed, sines[i], message[word % 16]].into_iter().fold(a, u32::wrapping_add);
            [d, b.wrapping_add(total.rotate_left(shifts[i % 4])), b, c]
        });
        end[0].wrapping_add(start[0])
    });
}

pub fn table_cipher(job: &mut Job) {
    let blocks = job.size(1 << 18, 256);
    let [input, tables, keys] = [4 * blocks, 1024, 40].map(|count| job.random(count, |bits| bits));
    let args =
        [job.input(&input), job.input(&tables), job.input(&keys), job.output::<u32>(4 * blocks)];
    job.launch("table_cipher", &[blocks], &[256], &args);
    job.expect(args[3], 0.0, move |i| {
        let round = |state: [u32; 4], key: &[u32]| {
            let entry = |column: usize, k: usize| {
                tables[256 * k + (state[(column + k) % 4] as usize >> (8 * k) & 255)]
            };
            [0, 1, 2, 3].map(|column| (0..4).fold(key[column], |word, k| word ^ entry(column, k)))
        };
        keys.chunks(4).fold(input.as_chunks().0[i / 4], round)[i % 4]
    });
}
