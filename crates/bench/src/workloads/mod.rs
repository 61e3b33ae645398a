//! The workloads: kernels as a GPU programmer writes them, tuned for no platform.
//!
//! Each is `kernels/NAME.cl` and a function `NAME` that gives its data, its launches and a
//! reference. Floating-point tolerances are absolute, and allow for fused multiply-adds and for the
//! error that the specification permits in each function.

mod algebra;
mod integer;
mod learning;
mod picture;
mod simulation;

use crate::job::Job;

pub struct Workload {
    pub name: &'static str,
    pub source: &'static str,
    describe: fn(&mut Job),
}

impl Workload {
    pub fn job(&self, tiny: bool) -> Job {
        let mut job = Job::new(tiny);
        (self.describe)(&mut job);
        job
    }
}

macro_rules! workloads {
    ($($module:ident: $($name:ident)*;)*) => {
        pub const ALL: &[Workload] = &[$($(Workload {
            name: stringify!($name),
            source: include_str!(concat!("../../kernels/", stringify!($name), ".cl")),
            describe: $module::$name,
        },)*)*];
    };
}

workloads! {
    algebra: matvec_rows matvec_columns sub_group_rows gram_matrix lu shortest_paths;
    learning: conv_layer max_pool softmax layer_norm gelu quantised_layer;
    picture: convolution dct sobel median video_to_rgb;
    simulation: hotspot pathfinder lennard_jones fourier_sum binomial_option;
    integer: radix_pass group_scan sub_group_sums group_sort binary_search text_search md5 table_cipher;
}

/// The sum of `term` over the numbers below `count`.
fn sum(count: usize, term: impl Fn(usize) -> f32) -> f32 {
    (0..count).map(|index| f64::from(term(index))).sum::<f64>() as f32
}

/// The element of a row-major grid at an offset from index `at`, or the nearest one at the edge.
fn nearby<T: Copy>(grid: &[T], width: usize, at: usize, dx: isize, dy: isize) -> T {
    let x = (at % width).saturating_add_signed(dx).min(width - 1);
    let y = (at / width).saturating_add_signed(dy).min(grid.len() / width - 1);
    grid[y * width + x]
}
