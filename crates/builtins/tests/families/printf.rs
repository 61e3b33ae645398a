//! `printf`, from the kernel's call to the text.

use crate::harness::*;

/// The arguments of a call, and what C's `printf` or the OpenCL specification makes of them.
const CALLS: &[(&str, &str)] = &[
    (r#""%d|%5d|%-5d|%05d|%+d|% d", -1, 2, 3, -4, 5, 6"#, "-1|    2|3    |-0004|+5| 6"),
    (r#""%.3d|%06.3d|%.0d|%*d|%.*d", 7, 7, 0, -3, 1, 2, 1"#, "007|   007||1  |01"),
    (
        r#""%u %lu %hhd %hu %d", -1, -1L, 200, -1, (char)-5"#,
        "4294967295 18446744073709551615 -56 65535 -5",
    ),
    (r#""%x %#X %#x %#o %#o %#06x", 255, 255, 0, 8, 0, 1"#, "ff 0XFF 0 010 0 0x0001"),
    (r#""%f %.0f %.0f %#.0f %08.2f", 1.5f, 0.5, 1.5, 2.0, -3.14159"#, "1.500000 0 2 2. -0003.14"),
    (r#""%e %.1E %.0e", 12345.678, 0.00099999, 1e100"#, "1.234568e+04 1.0E-03 1e+100"),
    (
        r#""%g %g %g %G %#g %.0g %g", 1e5, 999999.5, 1e-4, 1.5e-5, 1.0, 25.0, 0.0"#,
        "100000 1e+06 0.0001 1.5E-05 1.00000 2e+01 0",
    ),
    (
        r#""%a %A %.1a %.0a %a %.14a", 0.1, 255.0, 1.97, 1.5, -0.0, 1.0"#,
        "0x1.999999999999ap-4 0X1.FEP+7 0x2.0p+0 0x2p+0 -0x0p+0 0x1.00000000000000p+0",
    ),
    (r#""%f %05F %+e", -INFINITY, NAN, INFINITY"#, "-inf   NAN +inf"),
    (r#""%c%3c|%s|%-4s|%4.2s|100%%", 'a', 'b', "text", "x", "abc""#, "a  b|text|x   |  ab|100%"),
    (r#""%2.2v4hlf", (float4)(1, 2, 3, 4)"#, "1.00,2.00,3.00,4.00"),
    (
        r#""%#v3hhx %v2ld %v2hg %g", (uchar3)(250, 1, 0), (long2)(-1, 1), (half2)(0.5f), (half)2"#,
        "0xfa,0x1,0 -1,1 0.5,0.5 2",
    ),
    (r#""%p", (global void *)0x1230"#, "0x1230"),
];

#[test]
fn formats() {
    let calls: String =
        CALLS.iter().map(|(args, _)| format!("printf({args}); printf(\"\\n\");\n")).collect();
    let printed = Kernel::new(&format!("kernel void k() {{ {calls} }}")).run(&[], 1);
    let expected: Vec<_> = CALLS.iter().map(|&(_, text)| text).collect();
    assert_eq!(printed.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn a_format_that_does_not_fit_gives_minus_one() {
    expect(r#"printf("%d", 1)"#, &[0.0]);
    for args in [
        r#""%d %d", 1"#,
        r#""%s", 1234"#,
        r#""%v4hld", (int2)(1)"#,
        r#""%n", 1"#,
        r#""%""#,
        r#""%999999999d", 1"#,
    ] {
        expect(&format!("printf({args})"), &[-1.0]);
    }
}
