//! Measures the one-argument float functions on all 2^32 inputs; `docs/maths.md` has the command.
//!
//! The reference is the same function in double, computed in the kernel so that it is vectorised
//! and on all cores. The host's C library then confirms the worst case of every work-item.

use super::reference::{Arguments, FUNCTIONS, Format};
use crate::kit::*;

const WORK_ITEMS: usize = 1 << 16;

const SWEEP: &str = "
    kernel void k(global float4 *out) {
        float worst = 0, worst_x = 0, worst_got = F(0.0f);
        for (uint high = 0; high < 0x10000; high++) {
            float x = as_float(high << 16 | (uint)get_global_id(0)), got = F(x);
            double want = F((double)x);
            float rounded = want, error;
            double binade = as_double(as_ulong(want) & 0x7ffUL << 52);
            double unit = (binade > FLT_MIN ? binade : FLT_MIN) * FLT_EPSILON;
            bool same = as_uint(got) == as_uint(rounded);
            if (isfinite(got) & isfinite(want) & ((got != 0) | (rounded != 0)))
                error = fabs(got - want) / unit;
            else
                error = same | (isnan(got) & isnan(want)) ? 0 : INFINITY;
            if (error > worst) worst = error, worst_x = x, worst_got = got;
        }
        out[get_global_id(0)] = (float4)(worst, worst_x, worst_got, 0);
    }";

#[test]
#[ignore = "takes CPU-minutes on the tuned form; SWEEP=sin,cos chooses functions"]
fn every_float_is_within_the_limit() {
    let chosen = std::env::var("SWEEP").ok();
    let (s, format, mut failures) = (Setup::new(), Format::FLOAT, Vec::new());
    let out = s.buffer(&vec![[0_f32; 4]; WORK_ITEMS]);
    for name in chosen.iter().flat_map(|names| names.split(',')) {
        let is_known = FUNCTIONS.iter().any(|it| it.0.strip_suffix("(x)") == Some(name));
        assert!(is_known, "SWEEP names `{name}`, which is no function of one argument");
    }
    for &(expression, limit, reference) in FUNCTIONS {
        let Some(name) = expression.strip_suffix("(x)") else { continue };
        let wanted = match &chosen {
            Some(names) => names.split(',').any(|each| each == name),
            None => name != "lgamma" && (limit > 0.0 || name == "sqrt"),
        };
        if !wanted {
            continue;
        }
        let k = s.kernel(&format!("#define F {name}\n{SWEEP}"));
        arg(k, 0, out);
        launch(s.queue, k, &[WORK_ITEMS], &[]);
        let (mut worst, mut worst_x) = (0.0, 0.0);
        for [error, x, got, _] in
            s.read::<[f32; 4]>(out).into_iter().map(|each| each.map(f64::from))
        {
            if let Some(want) = reference(Arguments { x, y: 0.0, n: 0, format }) {
                let confirmed = format.ulps(got, want);
                assert!(confirmed == error || (confirmed - error).abs() < 1e-3, "{name}({x:e})");
            }
            if error > worst {
                (worst, worst_x) = (error, x as f32);
            }
        }
        println!("{name:8} {worst:5.2} ulp of {limit:2} at {worst_x:e}");
        if worst > limit.max(0.5) {
            failures.push(name);
        }
    }
    assert!(failures.is_empty(), "beyond the limit: {failures:?}");
}
