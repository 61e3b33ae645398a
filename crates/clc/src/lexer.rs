//! Cuts clean source text into preprocessing tokens.

use std::sync::Arc;

use crate::source::Pos;
use crate::symbol::{Symbol, Symbols, k};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    Number,
    Character,
    String,
    Punctuator,
    /// A byte that starts no token, or a quote that its line does not close.
    Stray,
    /// The end of a file, of a directive or of a list that is being expanded.
    End,
    /// In a macro's body: the parameter that `symbol` numbers.
    Parameter,
    /// In the preprocessor: the end of an expansion, after which `symbol` may expand again. It
    /// hands its `after_space` to the next token.
    Resume,
    /// In the preprocessor: the pragma that `symbol` numbers.
    Pragma,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub after_space: bool,
    pub starts_line: bool,
    /// Names a macro, but appeared in that macro's own expansion and so is never replaced.
    pub inert: bool,
    pub symbol: Symbol,
    pub pos: Pos,
}

impl Token {
    pub fn new(kind: Kind, symbol: Symbol, pos: Pos) -> Self {
        Self { kind, after_space: false, starts_line: false, inert: false, symbol, pos }
    }

    /// Whether this is that punctuator.
    pub fn is(&self, punctuator: Symbol) -> bool {
        self.symbol == punctuator && self.kind == Kind::Punctuator
    }
}

/// The ASCII bytes of names.
const IN_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
        byte += 1;
    }
    table
};

pub struct Lexer {
    /// Ends with a newline.
    text: Arc<Vec<u8>>,
    start: Pos,
    at: usize,
    starts_line: bool,
    /// Where a comment began that the file does not close.
    pub open_comment: Option<Pos>,
}

impl Lexer {
    pub fn new((start, text): (Pos, Arc<Vec<u8>>)) -> Self {
        Self { text, start, at: 0, starts_line: true, open_comment: None }
    }

    /// The tokens of one line that is in no file, all placed at `pos`.
    pub fn tokens_of(text: &[u8], pos: Pos, symbols: &mut Symbols) -> Vec<Token> {
        let mut lexer = Self::new((Pos(0), Arc::new([text, b"\n"].concat())));
        let mut tokens = lexer.rest_of_line(symbols);
        tokens.iter_mut().for_each(|token| (token.pos, token.starts_line) = (pos, false));
        tokens
    }

    pub fn pos(&self) -> Pos {
        Pos(self.start.0 + self.at as u32)
    }

    pub fn next(&mut self, symbols: &mut Symbols) -> Token {
        let before = self.at;
        self.skip_blanks();
        while self.text[self.at] == b'\n' && self.at + 1 < self.text.len() {
            self.at += 1;
            self.starts_line = true;
            self.skip_blanks();
        }
        self.token(self.at != before, symbols)
    }

    /// The next token of a directive, which ends with its line.
    pub fn next_in_line(&mut self, symbols: &mut Symbols) -> Token {
        let before = self.at;
        self.skip_blanks();
        self.token(self.at != before, symbols)
    }

    pub fn rest_of_line(&mut self, symbols: &mut Symbols) -> Vec<Token> {
        let next = || Some(self.next_in_line(symbols)).filter(|token| token.kind != Kind::End);
        std::iter::from_fn(next).collect()
    }

    /// Reads `<name>` or `"name"`, in which neither comments nor escapes exist. Gives the name and
    /// whether it was in quotes.
    pub fn header_name(&mut self) -> Option<(String, bool)> {
        self.skip_blanks();
        let (open, rest) = self.text[self.at..].split_first()?;
        let close = b"\">"[b"\"<".iter().position(|byte| byte == open)?];
        let length = rest.iter().position(|&byte| byte == close || byte == b'\n')?;
        (rest[length] == close).then(|| {
            self.at += length + 2;
            (String::from_utf8_lossy(&rest[..length]).into_owned(), close == b'"')
        })
    }

    /// Moves to the end of the line without making tokens.
    pub fn skip_line(&mut self) {
        loop {
            let special = |byte: &u8| matches!(byte, b'\n' | b'/' | b'"' | b'\'');
            self.at += self.text[self.at..].iter().position(special).unwrap_or(0);
            match self.text[self.at..] {
                [b'/', b'/' | b'*', ..] => self.skip_blanks(),
                [b'/', ..] => self.at += 1,
                [b'"' | b'\'', ..] => self.at += quoted(&self.text[self.at..]).1,
                _ => return,
            }
        }
    }

    /// Moves past the `#` of the next directive on a later line, if there is one.
    pub fn skip_to_directive(&mut self) -> bool {
        loop {
            self.skip_line();
            if self.at + 1 == self.text.len() {
                return false;
            }
            self.at += 1;
            self.skip_blanks();
            if let [b'#', ..] | [b'%', b':', ..] = self.text[self.at..] {
                self.at += punctuator(&self.text[self.at..]).map_or(1, |(_, length)| length);
                return true;
            }
        }
    }

    /// Skips comments and all white space but newlines.
    fn skip_blanks(&mut self) {
        let text = self.text.as_slice();
        let mut at = self.at;
        loop {
            at += match text[at..] {
                [b' ' | b'\t' | 0x0b | 0x0c | 0, ..] => 1,
                [b'/', b'/', ..] => text[at..].iter().position(|&byte| byte == b'\n').unwrap_or(0),
                [b'/', b'*', ..] => match text[at + 2..].windows(2).position(|two| two == b"*/") {
                    Some(length) => length + 4,
                    None => {
                        self.open_comment = Some(Pos(self.start.0 + at as u32));
                        text.len() - 1 - at
                    }
                },
                // A byte order mark, left where files were joined, and a no-break space.
                [0xef, 0xbb, 0xbf, ..] => 3,
                [0xc2, 0xa0, ..] => 2,
                _ => break,
            };
        }
        self.at = at;
    }

    fn token(&mut self, after_space: bool, symbols: &mut Symbols) -> Token {
        let pos = self.pos();
        let rest = &self.text[self.at..];
        let mut spelled =
            |(kind, length): (Kind, usize)| (kind, symbols.intern(&rest[..length]), length);
        let (kind, symbol, length) = match *rest {
            [b'\n', ..] => (Kind::End, k::NOTHING, 0),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => spelled((Kind::Number, number(rest))),
            [b'L', b'\'', ..] => {
                let (kind, length) = quoted(&rest[1..]);
                spelled((kind, 1 + length))
            }
            [first, ..] if IN_WORD[usize::from(first)] || !first.is_ascii() => {
                spelled((Kind::Word, word(rest)))
            }
            [b'"' | b'\'', ..] => spelled(quoted(rest)),
            [b'<', b':' | b'%', ..] | [b':' | b'%', b'>', ..] => spelled((Kind::Punctuator, 2)),
            _ => match punctuator(rest) {
                Some((symbol, length)) => (Kind::Punctuator, symbol, length),
                None => spelled((Kind::Stray, 1)),
            },
        };
        self.at += length;
        let starts_line = std::mem::take(&mut self.starts_line);
        Token { kind, after_space, starts_line, inert: false, symbol, pos }
    }
}

/// The length of a name. Any character beyond ASCII is taken for a letter, unless it is blank.
fn word(text: &[u8]) -> usize {
    let mut at = 0;
    loop {
        at += text[at..].iter().take_while(|&&byte| IN_WORD[usize::from(byte)]).count();
        match text[at..] {
            [0xef, 0xbb, 0xbf, ..] | [0xc2, 0xa0, ..] | [0..0x80, ..] | [] => return at,
            _ => at += 1,
        }
    }
}

/// The length of a preprocessing number.
fn number(text: &[u8]) -> usize {
    let continues = |two: &[u8]| match *two {
        [b'e' | b'E' | b'p' | b'P', b'+' | b'-'] | [_, b'.'] => true,
        _ => IN_WORD[usize::from(two[1])],
    };
    1 + text.windows(2).take_while(|two| continues(two)).count()
}

/// The kind and length of the literal that starts with a quote.
fn quoted(text: &[u8]) -> (Kind, usize) {
    let mut at = 1;
    loop {
        match text[at..] {
            [] | [b'\n', ..] => return (Kind::Stray, at),
            [b'\\', next, ..] if next != b'\n' => at += 2,
            [b'"', ..] if text[0] == b'"' => return (Kind::String, at + 1),
            [b'\'', ..] if text[0] == b'\'' => return (Kind::Character, at + 1),
            _ => at += 1,
        }
    }
}

fn punctuator(text: &[u8]) -> Option<(Symbol, usize)> {
    let or_assign = |plain, assigning, length: usize| match text.get(length) {
        Some(b'=') => (assigning, length + 1),
        _ => (plain, length),
    };
    Some(match text {
        [b'(', ..] => (k::LPAREN, 1),
        [b')', ..] => (k::RPAREN, 1),
        [b'[', ..] => (k::LBRACKET, 1),
        [b']', ..] => (k::RBRACKET, 1),
        [b'{', ..] => (k::LBRACE, 1),
        [b'}', ..] => (k::RBRACE, 1),
        [b',', ..] => (k::COMMA, 1),
        [b';', ..] => (k::SEMICOLON, 1),
        [b'?', ..] => (k::QUESTION, 1),
        [b':', ..] => (k::COLON, 1),
        [b'~', ..] => (k::TILDE, 1),
        [b'.', b'.', b'.', ..] => (k::ELLIPSIS, 3),
        [b'.', ..] => (k::DOT, 1),
        [b'#', b'#', ..] => (k::PASTE, 2),
        [b'#', ..] => (k::HASH, 1),
        [b'%', b':', b'%', b':', ..] => (k::PASTE, 4),
        [b'%', b':', ..] => (k::HASH, 2),
        [b'-', b'>', ..] => (k::ARROW, 2),
        [b'+', b'+', ..] => (k::INCREMENT, 2),
        [b'-', b'-', ..] => (k::DECREMENT, 2),
        [b'&', b'&', ..] => (k::AND, 2),
        [b'|', b'|', ..] => (k::OR, 2),
        [b'<', b'<', ..] => or_assign(k::SHL, k::SHL_ASSIGN, 2),
        [b'>', b'>', ..] => or_assign(k::SHR, k::SHR_ASSIGN, 2),
        [b'+', ..] => or_assign(k::PLUS, k::PLUS_ASSIGN, 1),
        [b'-', ..] => or_assign(k::MINUS, k::MINUS_ASSIGN, 1),
        [b'*', ..] => or_assign(k::STAR, k::STAR_ASSIGN, 1),
        [b'/', ..] => or_assign(k::SLASH, k::SLASH_ASSIGN, 1),
        [b'%', ..] => or_assign(k::PERCENT, k::PERCENT_ASSIGN, 1),
        [b'&', ..] => or_assign(k::AMP, k::AMP_ASSIGN, 1),
        [b'|', ..] => or_assign(k::PIPE, k::PIPE_ASSIGN, 1),
        [b'^', ..] => or_assign(k::CARET, k::CARET_ASSIGN, 1),
        [b'<', ..] => or_assign(k::LT, k::LE, 1),
        [b'>', ..] => or_assign(k::GT, k::GE, 1),
        [b'=', ..] => or_assign(k::ASSIGN, k::EQ, 1),
        [b'!', ..] => or_assign(k::BANG, k::NE, 1),
        _ => return None,
    })
}

/// How tightly a binary operator binds, from 1 for `||`; zero for any other symbol.
pub fn precedence(symbol: Symbol) -> u8 {
    match symbol {
        k::OR => 1,
        k::AND => 2,
        k::PIPE => 3,
        k::CARET => 4,
        k::AMP => 5,
        k::EQ | k::NE => 6,
        k::LT | k::GT | k::LE | k::GE => 7,
        k::SHL | k::SHR => 8,
        k::PLUS | k::MINUS => 9,
        k::STAR | k::SLASH | k::PERCENT => 10,
        _ => 0,
    }
}
