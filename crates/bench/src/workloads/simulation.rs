//! Physics, finance and dynamic programming.

use std::f32::consts::TAU;

use super::{nearby, sum};
use crate::job::{Arg, Job, int};

pub fn hotspot(job: &mut Job) {
    let side = job.size(1024, 20);
    let (mut heat, power) = (job.floats(side * side), job.floats(side * side));
    let (mut grids, power_buffer) =
        ([job.in_place(&heat), job.output::<f32>(heat.len())], job.input(&power));
    let items = side.div_ceil(14) * 16;
    for _ in 0..4 {
        job.launch(
            "hotspot",
            &[items, items],
            &[16, 16],
            &[grids[0], power_buffer, grids[1], int(side)],
        );
        grids.reverse();
        let next = (0..heat.len()).map(|i| {
            let around =
                [(0, -1), (0, 1), (-1, 0), (1, 0)].map(|(dx, dy)| nearby(&heat, side, i, dx, dy));
            heat[i] + 0.1 * (around.iter().sum::<f32>() - 4.0 * heat[i]) + 0.01 * power[i]
        });
        heat = next.collect();
    }
    job.expect(grids[0], 1e-5, move |i| heat[i]);
}

pub fn pathfinder(job: &mut Job) {
    let (columns, rows, at_once) = (job.size(50_000, 300), job.size(120, 20), 10);
    let cost = job.random(columns * rows, |bits| (bits >> 8) as i32 % 10);
    let mut best = vec![0i32; columns];
    let (cost_buffer, mut lines) =
        (job.input(&cost), [job.in_place(&best), job.output::<i32>(columns)]);
    for first in (0..rows).step_by(at_once) {
        let args = [cost_buffer, lines[0], lines[1], int(columns), int(first), int(at_once)];
        job.launch("pathfinder", &[columns.div_ceil(256 - 2 * at_once) * 256], &[256], &args);
        lines.reverse();
    }
    for row in cost.chunks(columns) {
        let above =
            |x| (-1..=1).map(|dx| nearby(&best, columns, x, dx, 0)).fold(i32::MAX, i32::min);
        best = (0..columns).map(|x| above(x) + row[x]).collect();
    }
    job.expect(lines[0], 0.0, move |x| best[x]);
}

pub fn lennard_jones(job: &mut Job) {
    let (side, count, cutoff2) = (job.size(32, 8), 124, 7.5f32);
    let atoms = side.pow(3);
    // A shaken lattice. Its points are on a coarse grid, so that the cut-off is decided exactly.
    let shake = job.random(4 * atoms, |bits| (bits >> 28) as f32 / 64.0);
    let cell = move |atom: usize, axis: usize| atom / side.pow(axis as u32) % side;
    let positions =
        Vec::from_iter((0..4 * atoms).map(|at| 1.25 * cell(at / 4, at % 4) as f32 + shake[at]));
    let neighbour = move |atom: usize, j: usize| {
        let j = j + usize::from(j >= count / 2);
        let along = |axis: u32| {
            (cell(atom, axis as usize) + side + j / 5usize.pow(axis) % 5 - 2) % side
                * side.pow(axis)
        };
        (0..3).map(along).sum::<usize>()
    };
    let neighbours =
        Vec::from_iter((0..count * atoms).map(|at| neighbour(at % atoms, at / atoms) as i32));
    let (forces, cutoff) = (job.output::<f32>(4 * atoms), Arg::Word(cutoff2.to_ne_bytes()));
    let args =
        [job.input(&positions), job.input(&neighbours), forces, int(atoms), int(count), cutoff];
    job.launch("lennard_jones", &[atoms], &[128], &args);
    job.expect(forces, 1e-3, move |i| {
        sum(count, |j| {
            let d = |axis| positions[i / 4 * 4 + axis] - positions[4 * neighbour(i / 4, j) + axis];
            let r2 = sum(3, |axis| d(axis).powi(2));
            if r2 < cutoff2 && i % 4 < 3 {
                d(i % 4) * (48.0 / r2.powi(7) - 24.0 / r2.powi(4))
            } else {
                0.0
            }
        })
    });
}

pub fn fourier_sum(job: &mut Job) {
    let (points, count) = (job.size(16_384, 64), job.size(256, 8));
    let (samples, places) = (job.floats(4 * count), job.floats(3 * points));
    let args = [job.input(&samples), job.input(&places), job.output::<f32>(2 * points), int(count)];
    job.launch("fourier_sum", &[points], &[64], &args);
    job.expect(args[2], 5e-4, move |i| {
        sum(count, |k| {
            let phase = TAU * sum(3, |axis| samples[4 * k + axis] * places[i / 2 * 3 + axis]);
            samples[4 * k + 3] * if i % 2 == 0 { phase.cos() } else { phase.sin() }
        })
    });
}

pub fn binomial_option(job: &mut Job) {
    let (options, steps) = (job.size(512, 2), job.size(254, 30));
    let spots = Vec::from_iter(job.floats(options).into_iter().map(|x| 1.0 + x / 4.0));
    let args =
        [job.input(&spots), job.output::<f32>(options), Arg::Local(4 * (steps + 1)), int(steps)];
    job.launch("binomial_option", &[options * (steps + 1)], &[steps + 1], &args);
    job.expect(args[1], 2e-5, move |i| {
        let payoff =
            |ups| (spots[i] * (0.02 * (2.0 * ups as f32 - steps as f32)).exp() - 1.0).max(0.0);
        let fold = |values: Vec<f32>, _| {
            values.windows(2).map(|pair| 0.499 * pair[0] + 0.5 * pair[1]).collect()
        };
        (0..steps).fold((0..=steps).map(payoff).collect(), fold)[0]
    });
}
