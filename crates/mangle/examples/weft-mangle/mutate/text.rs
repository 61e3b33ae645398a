//! Changes to text, by tokens, bracketed groups and statements.

use std::ops::Range;

use weftcl_fuzz::rng::Rng;

use super::language::Language;
use super::{extreme, index, span};

/// Repetition may make an input this large.
const MOST_BYTES: usize = 1 << 18;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Word,
    Number,
    Mark,
}

struct Text<'a> {
    bytes: &'a [u8],
    tokens: Vec<(Class, Range<usize>)>,
}

impl<'a> Text<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_$".contains(byte);
        let (mut tokens, mut at) = (Vec::new(), 0);
        while let [first, rest @ ..] = &bytes[at..] {
            let word = rest.iter().take_while(in_word).count();
            let (class, more) = match first {
                b'0'..=b'9' => (Some(Class::Number), word),
                b'%' if word > 0 => (Some(Class::Word), word),
                _ if in_word(&first) => (Some(Class::Word), word),
                // No change to a comment would matter.
                b'/' if rest.starts_with(b"/") => {
                    (None, rest.iter().take_while(|it| **it != b'\n').count())
                }
                _ if first.is_ascii_whitespace() => (None, 0),
                b'(' | b')' | b'[' | b']' | b'{' | b'}' | b',' | b';' => (Some(Class::Mark), 0),
                _ => (
                    Some(Class::Mark),
                    rest.iter().take_while(|it| b"=<>&|+#".contains(it)).count(),
                ),
            };
            tokens.extend(class.map(|class| (class, at..at + 1 + more)));
            at += 1 + more;
        }
        Self { bytes, tokens }
    }

    fn token(&self, at: usize) -> &'a [u8] {
        &self.bytes[self.tokens[at].1.clone()]
    }

    fn between(&self, first: usize, last: usize) -> Range<usize> {
        self.tokens[first].1.start..self.tokens[last].1.end
    }

    /// The first token that fits, going round from a random one.
    fn find(&self, rng: &mut Rng, fits: impl Fn(usize) -> bool) -> usize {
        let start = index(self.tokens.len(), rng);
        (start..self.tokens.len()).chain(0..start).find(|&at| fits(at)).unwrap_or(start)
    }

    /// A token of this class near `at`, where it is likely to be in scope.
    fn near(&self, at: usize, class: Class, rng: &mut Rng) -> usize {
        let start = at.saturating_sub(rng.pick(&[5, 20, 100]));
        let start = start + index(at - start, rng);
        (start..self.tokens.len()).find(|&at| self.tokens[at].0 == class).unwrap_or(at)
    }

    /// From a token to the first of `ends` outside brackets, or to the last before a stray one.
    fn balanced(&self, first: usize, ends: &[u8]) -> Range<usize> {
        let mut depth = 0;
        for at in first..self.tokens.len() {
            let mark = self.token(at)[0];
            depth += i32::from(b"([{".contains(&mark)) - i32::from(b")]}".contains(&mark));
            if depth < 0 || depth == 0 && ends.contains(&mark) {
                return self.between(first, if depth < 0 { first.max(at.max(1) - 1) } else { at });
            }
        }
        self.between(first, first)
    }

    fn group(&self, open: u8, rng: &mut Rng) -> Range<usize> {
        self.balanced(self.find(rng, |at| self.token(at) == [open]), b")]}")
    }

    fn statement(&self, rng: &mut Rng) -> Range<usize> {
        let first = self.find(rng, |at| at == 0 || b";{}".contains(&self.token(at - 1)[0]));
        self.balanced(first, b";}")
    }

    /// Fills in a pattern of [`Language`], around `own`.
    fn fill(
        &self,
        pattern: &str,
        own: &[u8],
        at: usize,
        language: &Language,
        rng: &mut Rng,
    ) -> Vec<u8> {
        let mut chars = pattern.bytes();
        let mut out = Vec::new();
        while let Some(byte) = chars.next() {
            match if byte == b'`' { chars.next() } else { None } {
                Some(b'x') => out.extend(own),
                Some(b'w') => out.extend(self.token(self.near(at, Class::Word, rng))),
                Some(b'n') => out.extend(number(rng).bytes()),
                Some(b's') => out.extend(&self.bytes[self.statement(rng)]),
                Some(b'v') => out.extend(language.word(rng).bytes()),
                Some(family) => {
                    out.extend(language.member(usize::from(family - b'0'), rng).bytes())
                }
                None => out.push(byte),
            }
        }
        out
    }
}

fn number(rng: &mut Rng) -> String {
    match rng.below(8) {
        0..3 => rng.below(18).to_string(),
        3 => format!("{:#x}", extreme(rng)),
        _ => (extreme(rng) as i64).to_string(),
    }
}

pub fn mutate(input: &mut Vec<u8>, donor: &[u8], language: &Language, rng: &mut Rng) {
    let (text, donor) = (Text::new(input), Text::new(donor));
    if text.tokens.is_empty() || donor.tokens.is_empty() || rng.percent(2) {
        return super::bytes(input, rng);
    }
    let from = if rng.percent(70) { &text } else { &donor };
    let at = text.find(rng, |at| !b"()[]{},;.".contains(&text.token(at)[0]));
    let (class, token) = text.tokens[at].clone();
    let (statement, open) = (text.statement(rng), rng.pick(b"((([{"));
    let before_statement = statement.start..statement.start;
    let (place, new) = match rng.below(100) {
        0..25 => {
            let at = text.find(rng, |at| language.family_of(text.token(at)).is_some());
            let family = language.family_of(text.token(at)).unwrap_or(0);
            (text.between(at, at), language.member(family, rng).into())
        }
        25..37 => {
            let at = text.find(rng, |at| text.tokens[at].0 == Class::Number);
            (text.between(at, at), number(rng).into())
        }
        37..49 => (token, text.token(text.near(at, class, rng)).into()),
        49..55 => (token, language.word(rng).into()),
        55..63 => {
            let place = if rng.percent(50) { token } else { text.group(b'(', rng) };
            let pattern = rng.pick(language.wrappers);
            (place.clone(), text.fill(pattern, &input[place], at, language, rng))
        }
        63..75 => {
            let at = text.tokens.partition_point(|token| token.1.start < statement.start);
            let (pattern, own) = (rng.pick(language.statements), &input[statement.clone()]);
            let place = if pattern.contains("`x") { statement } else { before_statement };
            (place, text.fill(pattern, own, at, language, rng))
        }
        75..81 => (text.group(open, rng), from.bytes[from.group(open, rng)].into()),
        81..88 => (before_statement, from.bytes[from.statement(rng)].into()),
        88..94 => (statement, Vec::new()),
        94..99 => {
            let run = span(text.tokens.len() - 1, rng);
            let run = text.between(run.start, run.end.max(run.start + 1) - 1);
            if rng.percent(50) {
                (run, Vec::new())
            } else {
                (token.start..token.start, input[run].into())
            }
        }
        _ => {
            // Long or deep: whatever stands on either side of something, again and again.
            let (place, patterns) = if rng.percent(50) {
                (token, language.wrappers)
            } else {
                (statement, language.statements)
            };
            let filled = text.fill(rng.pick(patterns), b"\0", at, language, rng);
            let cut = filled.iter().position(|&byte| byte == 0).unwrap_or(0);
            let (before, after) =
                (&filled[..cut], filled[cut..].strip_prefix(b"\0").unwrap_or(&filled));
            let count = rng.pick(&[3, 3, 8, 8, 30, 70, 300, 20_000]).min(MOST_BYTES / filled.len());
            (
                place.clone(),
                [before.repeat(count), input[place].into(), after.repeat(count)].concat(),
            )
        }
    };
    input.splice(place, new);
}
