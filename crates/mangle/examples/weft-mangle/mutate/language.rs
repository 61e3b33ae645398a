//! What a change to text needs to know of a language.

use weftcl_fuzz::rng::Rng;

use super::index;
use crate::tree::Tree;

/// In a pattern, a backquote and a letter stand for something: `x` what was there, `w` a word from
/// nearby, `v` one of the vocabulary, `n` a number, `s` a statement, and a digit one of that family.
pub struct Language {
    /// Tokens that can take each other's place.
    families: Vec<Vec<String>>,
    vocabulary: Vec<String>,
    /// Patterns for an operand.
    pub wrappers: &'static [&'static str],
    pub statements: &'static [&'static str],
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}

impl Language {
    pub fn opencl_c(tree: &Tree) -> Self {
        let numbers = words("char uchar short ushort int uint long ulong half float double");
        let vectors = ["", "", "", "2", "3", "4", "8", "16"].iter();
        let mut types =
            Vec::from_iter(vectors.flat_map(|n| numbers.iter().map(move |it| format!("{it}{n}"))));
        types.extend(words(
            "void bool size_t image2d_t image3d_t image1d_array_t sampler_t event_t queue_t clk_event_t \
             ndrange_t reserve_id_t atomic_int atomic_ulong atomic_float atomic_flag",
        ));
        let mut functions = [tree.words("builtins/src"), tree.words("/tests/")].concat();
        functions.retain(|word| weftcl_builtins::is_builtin(word));
        let constants = weftcl_builtins::MACROS.iter().map(|it| it.0);
        let constants = constants.chain(weftcl_builtins::ENUMERATORS.iter().map(|it| it.0));
        let families = vec![
            types,
            words(
                "+ - * / % << >> & | ^ && || == != < > <= >= = += -= *= /= %= <<= >>= &= |= ^= ,",
            ),
            words(
                "global local constant private generic const volatile restrict static extern inline \
                   read_only write_only read_write kernel typedef",
            ),
            functions,
            words("x y z w xy zyx xxxx lo hi even odd s0 s3 s7 sF s01 s0123 rgba"),
            words("0.0f 1.5 1e38f 1e999 0x1p-149f 1.0h 0u 1L 0ul 'a' \"\" \"%v4hlf%s\" NULL true"),
            constants.map(String::from).collect(),
            words("break continue return"),
            words("if while switch"),
            words("struct union enum"),
        ];
        let vocabulary =
            [tree.words("clc/src/symbol"), tree.words("clc/src/pre"), families.concat()].concat();
        Self { families, vocabulary, wrappers: C_WRAPPERS, statements: C_STATEMENTS }
    }

    pub fn ptx(tree: &Tree) -> Self {
        let families = [
            "b8 b16 b32 b64 u8 u16 u32 u64 s8 s16 s32 s64 f16 f16x2 bf16 f32 f64 pred",
            "global shared local const param reg",
            "add sub mul mad fma div rem min max and or xor shl shr neg abs not mov cvt cvta selp sqrt \
             rcp popc clz brev bfe bfi prmt ld st atom red",
            "eq ne lt le gt ge lo ls hi hs equ ltu num nan wide",
            "%tid %ntid %ctaid %nctaid %laneid %lanemask_lt %clock64 WARP_SZ _",
            "rn rz rm rp rni rzi approx ftz sat v2 v4 volatile",
            "entry func visible extern weak",
            "ret exit trap",
            "sync arrive up down bfly idx all any ballot uni",
            "x y z w",
        ];
        let (families, vocabulary) = (families.map(words).into(), tree.words("ptx-reader/src"));
        Self { families, vocabulary, wrappers: PTX_WRAPPERS, statements: PTX_STATEMENTS }
    }

    pub fn options(tree: &Tree) -> Self {
        let mut flags = tree.literals("clc/src/options");
        flags.retain(|it| it.starts_with('-'));
        let (wrappers, statements) =
            (&["\"`x\"", "`x `0 ", "`x\\", "`x=`w", "`x(`w,...)"], OPTION_STATEMENTS);
        Self {
            vocabulary: flags.clone(),
            families: vec![flags, words("D U I"), words("CL1 CL2 CL3")],
            wrappers,
            statements,
        }
    }

    pub fn family_of(&self, token: &[u8]) -> Option<usize> {
        let has = |family: &Vec<String>| family.iter().any(|it| it.as_bytes() == token);
        self.families.iter().position(has).filter(|_| token != b",")
    }

    pub fn member(&self, family: usize, rng: &mut Rng) -> &str {
        &self.families[family][index(self.families[family].len(), rng)]
    }

    pub fn word(&self, rng: &mut Rng) -> &str {
        &self.vocabulary[index(self.vocabulary.len(), rng)]
    }
}

#[rustfmt::skip]
const C_WRAPPERS: &[&str] = &[
    "(`x)", "(`x `1 `w)", "(`n `1 `x)", "`x `1 `5", "`x + `w", "- `x", "!`x", "~`x", "*`x", "&`x", "`x++",
    "(`0)`x", "(`0)(`x, `w)", "(`2 `0 *)`x", "as_`0(`x)", "convert_`0(`x)", "convert_`0_sat_rtp(`x)",
    "(`w ? `x : `w)", "(`x ?: `6)", "`x[`n]", "`x[`w]", "`x.`4", "`x->`w", "sizeof(`x)", "vec_step(`x)",
    "`3(`x)", "`3(`x, `w)", "`3(`w, `x, `w)", "`3(`n, `x)", "({ `s `x; })", "(`0){ `x }", "`2 `x",
    "(`0[`n]){ [`n] = `x }", "{ `x }", "^{ return `x; }()", "__typeof__(`x)", "`w(`x)", "`x ## `w",
    "__attribute__((`v(`n))) `x", "__attribute__((aligned(`n))) `x", "__attribute__((packed)) `x",
];

#[rustfmt::skip]
const C_STATEMENTS: &[&str] = &[
    "{ `x }", "if (`w) { `x }", "if (`w `1 `n) { `s } else `x", "while (`w) { `x }", "do { `x } while (`n);",
    "for (`0 n = `n; n < `n; n += `n) { `x }", "for (int n = 0; n < 8; n++) { `x }", "for (;;) { `x }",
    "\n#pragma unroll `n\nfor (int n = 0; n < `n; n++) { `x }", "if (`w) `7;", "if (`w) goto L; `x L:;",
    "L: `x if (`w) goto L;", "goto L;", "switch (`w) { case `n: `x case `n ... `n: `s default:; }",
    "case `n:", "barrier(CLK_LOCAL_MEM_FENCE);", "`w = sub_group_reduce_add(`w);", "`w = `3(`w);",
    "`w = `3(`w, `w);", "`w = `3(`w, `w, `w);", "`w = work_group_scan_inclusive_max(`w);",
    "`2 `0 `w = `w;", "`2 `0 a[`n] = { `w, [`n] = `5 }; `w = a[`w];", "local `0 m[`n]; m[`w] = `w;",
    "`9 S { `0 a[`n], b; `0 c; } s = { `w }, t = s; `w = t.a[`w];", "typedef `0 `w[`n];",
    "typedef `0 `w __attribute__((ext_vector_type(`n)));", "enum { `w = `n, next };", "printf(`5, `w);",
    "void (^b)(void) = ^{ `x }; b();", "enqueue_kernel(get_default_queue(), 0, ndrange_1D(`w), ^{ `x });",
    "__attribute__((reqd_work_group_size(`n, `n, 1)))", "__attribute__((intel_reqd_sub_group_size(`n)))",
    "__attribute__((`v))", "_Static_assert(`w, \"\");", "_Pragma(\"`v `v\")", "\n#line `n \"`w\"\n",
    "\n#define `w `w `w\n", "\n#define `w(a, ...) `w(__VA_ARGS__, a a) #a\n", "\n#`v `w\n",
    "\n#if `n `1 `n\n`x\n#else\n`s\n#endif\n",
];

#[rustfmt::skip]
const PTX_WRAPPERS: &[&str] =
    &["[`x]", "`x+`n", "{`x, `w}", "{`x}", "(`x)", "!`x", "`x|`w", "`x.`v", "`x.`5", "`x[`n]", "`x<`n>", "`x, `w"];

#[rustfmt::skip]
const PTX_STATEMENTS: &[&str] = &[
    "{ `x }", "@`w `x", "@%p1 `x", "L: `x @%p1 bra L;", "@%p1 bra M; `x M:", "bra `w;", "`7;", "bar.sync `n;",
    "`2.`0 `w, `w, `w;", "`v.`0 `w, `w;", "cvt.`5.`0.`0 `w, `w;", "mov.`0 `w, `4.`9;", ".reg .`0 `w<`n>;",
    ".`1 .align `n .`0 `w[`n];", ".`1 .`0 V[`n] = {`n, `w};", "{ .`1 .`0 V[`n]; ld.`0 `w, [V+`n]; `x }",
    ".extern .shared .align `n .b8 `w[];", "call (`w), `w, (`w);", "call `w;", ".loc `n `n `n\n",
    ".file `n \"`w\"\n", ".pragma \"nounroll\";", "T: .branchtargets `w, `w; brx.idx `w, T;",
    ".`6 .func (.param .`0 r[`n]) `w(.param .`0 a) { `s ret; }", "shfl.sync.`8.b32 `w, `w, `n, `n, `n;",
];

const OPTION_STATEMENTS: &[&str] = &[
    "`0 ",
    "-D `w=`n ",
    "-D`w ",
    "-U `w ",
    "-I `w ",
    "-D \"`w(a)=`w(a) `w\" ",
    "-cl-std=CL`n.`n ",
];
