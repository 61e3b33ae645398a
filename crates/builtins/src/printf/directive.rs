//! One conversion of a `printf` format: `%[flags][width][.precision][vN][length]conversion`.

use super::{Arguments, Class, number};

/// No width or precision may be greater, so that a mistake cannot exhaust the host's memory.
const LONGEST_FIELD: usize = 50_000;

#[derive(Default)]
pub struct Directive {
    left: bool,
    plus: bool,
    space: bool,
    zeros: bool,
    pub alternate: bool,
    width: usize,
    pub precision: Option<usize>,
    pub lanes: usize,
    /// The width of the integer that the length modifier names.
    bits: u32,
    pub conversion: u8,
}

impl Directive {
    /// Reads what follows a `%`. A `*` takes its number from the arguments.
    pub fn parse(rest: &mut &[u8], args: &mut Arguments) -> Option<Self> {
        let mut this = Self { lanes: 1, ..Self::default() };
        loop {
            *match rest.first()? {
                b'-' => &mut this.left,
                b'+' => &mut this.plus,
                b' ' => &mut this.space,
                b'0' => &mut this.zeros,
                b'#' => &mut this.alternate,
                _ => break,
            } = true;
            *rest = &rest[1..];
        }
        let width = amount(rest, args)?;
        this.left |= width < 0;
        this.width = width.unsigned_abs() as usize;
        if eat(rest, ".") {
            this.precision = usize::try_from(amount(rest, args)?).ok();
        }
        if eat(rest, "v") {
            this.lanes = usize::try_from(digits(rest)?).ok().filter(|&lanes| lanes > 1)?;
        }
        let lengths =
            [("hh", 8), ("hl", 32), ("h", 16), ("ll", 64), ("l", 64), ("z", 64), ("t", 64)];
        this.bits = lengths.iter().find(|(word, _)| eat(rest, word)).map_or(32, |&(_, bits)| bits);
        this.conversion = *rest.split_off_first()?;
        (this.width.max(this.precision.unwrap_or(0)) <= LONGEST_FIELD).then_some(this)
    }

    /// Appends one lane of an argument. A number of the wrong class is converted.
    pub fn write(
        &self,
        text: &mut Vec<u8>,
        class: Class,
        word: u64,
        string_at: &dyn Fn(u64) -> Vec<u8>,
    ) -> Option<()> {
        let (integer, real) = match class {
            Class::Real => (f64::from_bits(word) as i64, f64::from_bits(word)),
            _ => (word as i64, word as i64 as f64),
        };
        let spare = 64 - self.bits;
        let pad_integer = self.precision.is_none();
        match self.conversion {
            b'd' | b'i' => {
                let value = integer << spare >> spare;
                let (_, digits) = number::integer(self, value.unsigned_abs());
                self.pad(text, self.sign(value < 0), digits.as_bytes(), pad_integer);
            }
            b'o' | b'u' | b'x' | b'X' => {
                let (prefix, digits) = number::integer(self, (integer as u64) << spare >> spare);
                self.pad(text, prefix, digits.as_bytes(), pad_integer);
            }
            b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
                let (prefix, digits) = number::real(self, real.abs());
                let prefix = [self.sign(real.is_sign_negative()), prefix].concat();
                self.pad(text, &prefix, digits.as_bytes(), real.is_finite());
            }
            b'c' => self.pad(text, "", &[integer as u8], false),
            b'p' => self.pad(text, "0x", format!("{word:x}").as_bytes(), true),
            b's' if word == 0 => self.pad(text, "", b"(null)", false),
            b's' if class == Class::Address => {
                let mut string = string_at(word);
                string.truncate(self.precision.unwrap_or(usize::MAX));
                self.pad(text, "", &string, false);
            }
            _ => return None,
        }
        Some(())
    }

    fn sign(&self, negative: bool) -> &'static str {
        let signs = [(negative, "-"), (self.plus, "+"), (self.space, " ")];
        signs.into_iter().find(|&(shown, _)| shown).map_or("", |(_, sign)| sign)
    }

    /// Fills the field. Zeros go between the prefix and the body.
    fn pad(&self, text: &mut Vec<u8>, prefix: &str, body: &[u8], takes_zeros: bool) {
        let room = self.width.saturating_sub(prefix.len() + body.len());
        let (prefix, spaces) = (prefix.as_bytes(), &vec![b' '; room][..]);
        text.extend(if self.left {
            [prefix, body, spaces].concat()
        } else if self.zeros && takes_zeros {
            [prefix, &vec![b'0'; room], body].concat()
        } else {
            [spaces, prefix, body].concat()
        });
    }
}

fn eat(rest: &mut &[u8], word: &str) -> bool {
    rest.strip_prefix(word.as_bytes()).map(|after| *rest = after).is_some()
}

/// A decimal number, which is zero if there are no digits.
fn digits(rest: &mut &[u8]) -> Option<i32> {
    let count = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let digits = rest.split_off(..count)?;
    digits
        .iter()
        .try_fold(0i32, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))
}

fn amount(rest: &mut &[u8], args: &mut Arguments) -> Option<i32> {
    if eat(rest, "*") { Some(*args.next()?.1.first()? as i32) } else { digits(rest) }
}
