//! Interned spellings. Every token has one, so that comparing tokens is comparing integers.

use std::borrow::Cow;
use std::hash::Hasher;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub u32);

macro_rules! known {
    ($($name:ident $text:literal)* ; $($alias:literal $meaning:ident)*) => {
        /// The symbols that every unit has.
        pub mod k {
            #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
            enum Index { $($name,)* }
            $(pub const $name: super::Symbol = super::Symbol(Index::$name as u32);)*
        }
        const KNOWN: &[&str] = &[$($text,)*];
        /// Other spellings of keywords and punctuators. They are numbered after the known symbols.
        const ALIASES: &[(&str, Symbol)] = &[$(($alias, k::$meaning),)*];
    };
}

known! {
    NOTHING ""
    LPAREN "(" RPAREN ")" LBRACKET "[" RBRACKET "]" LBRACE "{" RBRACE "}" COMMA "," SEMICOLON ";"
    DOT "." ARROW "->" ELLIPSIS "..." QUESTION "?" COLON ":" HASH "#" PASTE "##"
    PLUS "+" MINUS "-" STAR "*" SLASH "/" PERCENT "%" AMP "&" PIPE "|" CARET "^" SHL "<<" SHR ">>"
    TILDE "~" BANG "!" INCREMENT "++" DECREMENT "--" AND "&&" OR "||"
    LT "<" GT ">" LE "<=" GE ">=" EQ "==" NE "!=" ASSIGN "="
    PLUS_ASSIGN "+=" MINUS_ASSIGN "-=" STAR_ASSIGN "*=" SLASH_ASSIGN "/=" PERCENT_ASSIGN "%="
    AMP_ASSIGN "&=" PIPE_ASSIGN "|=" CARET_ASSIGN "^=" SHL_ASSIGN "<<=" SHR_ASSIGN ">>="

    // Keywords, first those that start a declaration.
    VOID "void" BOOL "bool" CHAR "char" SHORT "short" INT "int" LONG "long" HALF "half"
    FLOAT "float" DOUBLE "double" SIGNED "signed" UNSIGNED "unsigned"
    STRUCT "struct" UNION "union" ENUM "enum" TYPEOF "__typeof__" AUTO_TYPE "__auto_type"
    CONST "const" VOLATILE "volatile" RESTRICT "restrict"
    GLOBAL "global" LOCAL "local" CONSTANT "constant" PRIVATE "private" GENERIC "__generic"
    READ_ONLY "read_only" WRITE_ONLY "write_only" READ_WRITE "read_write" PIPE_OF "__pipe"
    TYPEDEF "typedef" EXTERN "extern" STATIC "static" AUTO "auto" REGISTER "register"
    INLINE "inline" KERNEL "kernel" NORETURN "_Noreturn" ALIGNAS "_Alignas"
    ATTRIBUTE "__attribute__"
    IF "if" ELSE "else" FOR "for" WHILE "while" DO "do" SWITCH "switch" CASE "case"
    DEFAULT "default" BREAK "break" CONTINUE "continue" GOTO "goto" RETURN "return"
    SIZEOF "sizeof" ALIGNOF "_Alignof" VEC_STEP "vec_step" TRUE "true" FALSE "false"
    STATIC_ASSERT "_Static_assert" EXTENSION "__extension__" ASM "__asm__" SELECTION "_Generic"
    OFFSETOF "__builtin_offsetof" FUNC "__func__"

    // Ordinary names that are special somewhere.
    PLAIN_GENERIC "generic" PLAIN_TYPEOF "typeof" PLAIN_ASM "asm" PLAIN_PIPE "pipe"
    DEFINED "defined" VA_ARGS "__VA_ARGS__" VA_OPT "__VA_OPT__" PRAGMA_OPERATOR "_Pragma"
    ZERO "0" ONE "1"
    ;
    "__global" GLOBAL "__local" LOCAL "__constant" CONSTANT "__private" PRIVATE "__kernel" KERNEL
    "__read_only" READ_ONLY "__write_only" WRITE_ONLY "__read_write" READ_WRITE "_Bool" BOOL
    "__const" CONST "__const__" CONST "__volatile" VOLATILE "__volatile__" VOLATILE
    "__restrict" RESTRICT "__restrict__" RESTRICT "__inline" INLINE "__inline__" INLINE
    "__signed" SIGNED "__signed__" SIGNED "__attribute" ATTRIBUTE "__typeof" TYPEOF
    "__alignof" ALIGNOF "__alignof__" ALIGNOF "__asm" ASM "__FUNCTION__" FUNC
    "<:" LBRACKET ":>" RBRACKET "<%" LBRACE "%>" RBRACE
}

impl Symbol {
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// The one symbol that stands for all spellings of a keyword.
    pub fn canonical(self) -> Self {
        ALIASES.get(self.index().wrapping_sub(KNOWN.len())).map_or(self, |alias| alias.1)
    }

    pub fn is_keyword(self) -> bool {
        (k::VOID.0..=k::FUNC.0).contains(&self.0)
    }

    /// Whether this keyword may start a declaration.
    pub fn is_specifier(self) -> bool {
        (k::VOID.0..=k::ATTRIBUTE.0).contains(&self.0)
    }

    /// Whether this is a bracket, a comma or a semicolon, which never join a neighbouring token.
    pub fn is_separator(self) -> bool {
        (k::LPAREN.0..=k::SEMICOLON.0).contains(&self.0)
    }
}

/// The spellings of one unit, in three flat vectors: a fresh table is three copies of memory.
#[derive(Clone, Debug)]
pub struct Symbols {
    text: Vec<u8>,
    /// Where each spelling starts in `text`, and where the last one ends.
    bounds: Vec<u32>,
    /// Open addressing, at most half full. The empty spelling is not here, so zero marks a gap.
    slots: Vec<u32>,
}

impl Default for Symbols {
    fn default() -> Self {
        static INITIAL: LazyLock<Symbols> = LazyLock::new(|| {
            let mut all = Symbols { text: Vec::new(), bounds: vec![0, 0], slots: vec![0; 1024] };
            for text in KNOWN[1..].iter().chain(ALIASES.iter().map(|alias| &alias.0)) {
                all.intern(text.as_bytes());
            }
            all
        });
        INITIAL.clone()
    }
}

impl Symbols {
    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn bytes(&self, symbol: Symbol) -> &[u8] {
        &self.text[self.bounds[symbol.index()] as usize..self.bounds[symbol.index() + 1] as usize]
    }

    pub fn text(&self, symbol: Symbol) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes(symbol))
    }

    pub fn intern(&mut self, spelling: &[u8]) -> Symbol {
        let slot = self.slot(spelling);
        if self.slots[slot] != 0 {
            return Symbol(self.slots[slot]);
        }
        let symbol = Symbol(self.count() as u32);
        self.slots[slot] = symbol.0;
        self.text.extend_from_slice(spelling);
        self.bounds.push(self.text.len() as u32);
        if self.count() * 2 > self.slots.len() {
            self.slots = vec![0; self.slots.len() * 4];
            for index in 1..=symbol.0 {
                let slot = self.slot(self.bytes(Symbol(index)));
                self.slots[slot] = index;
            }
        }
        symbol
    }

    /// The slot that holds a spelling, or the gap where it belongs.
    fn slot(&self, spelling: &[u8]) -> usize {
        let mut hasher = rustc_hash::FxHasher::default();
        hasher.write(spelling);
        let mask = self.slots.len() - 1;
        let mut slot = hasher.finish() as usize & mask;
        while self.slots[slot] != 0 && self.bytes(Symbol(self.slots[slot])) != spelling {
            slot = (slot + 1) & mask;
        }
        slot
    }
}
