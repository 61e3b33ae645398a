//! Loads objects made by the C compiler, whole and damaged.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use weftcl_loader::{Error, Object};

const SOURCE: &str = r#"
    const float weights[16] __attribute__((aligned(64))) = {1, 2, 3, 4};
    static const char *const words[] = {"warp", "weft"};
    float floorf(float);
    void *memcpy(void *, const void *, unsigned long);
    float weigh(int index, float x) { return floorf(x * 1.5f) + weights[index]; }
    float spell(int index, char *out) { memcpy(out, words[index], 4); return weigh(index, 0); }
"#;

fn compile(name: &str, source: &str) -> Vec<u8> {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("loader-{name}.o"));
    let mut cc = Command::new(std::env::var_os("CC").unwrap_or("cc".into()))
        .args(["-xc", "-", "-c", "-O1", "-fPIC", "-fno-builtin", "-fno-stack-protector", "-o"])
        .arg(&path)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    cc.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    assert!(cc.wait().unwrap().success());
    std::fs::read(path).unwrap()
}

/// The permissions of the mapping that holds an address.
fn permissions(address: *const u8) -> String {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let found = maps.lines().find_map(|line| {
        let mut words = line.split([' ', '-']).map(|word| usize::from_str_radix(word, 16));
        let range = words.next()?.ok()?..words.next()?.ok()?;
        range.contains(&address.addr()).then(|| line.split(' ').nth(1))?
    });
    found.unwrap().to_owned()
}

#[test]
fn code_reaches_constants_tables_and_the_c_library() {
    let object = Object::load(&compile("whole", SOURCE)).unwrap();
    let [weigh, spell] = ["weigh", "spell"].map(|name| object.symbol(name).unwrap());
    assert_eq!(permissions(weigh), "r-xp");
    assert_eq!(object.symbol("weights").unwrap().addr() % 64, 0);
    assert_eq!(object.symbol("memcpy"), None);
    let mut word = [0u8; 4];
    // SAFETY: these are the functions' types, and the object is still loaded.
    unsafe {
        let weigh: extern "C" fn(i32, f32) -> f32 = std::mem::transmute(weigh);
        let spell: extern "C" fn(i32, *mut u8) -> f32 = std::mem::transmute(spell);
        assert_eq!((weigh(2, 3.0), spell(1, word.as_mut_ptr())), (7.0, 2.0));
    }
    assert_eq!(&word, b"weft");
}

#[test]
fn unknown_symbols_and_variables_are_refused() {
    let calls = compile("unknown", "int puts(const char *); void f(void) { puts(\"\"); }");
    assert_eq!(Object::load(&calls).err(), Some(Error::UnknownSymbol("puts".into())));
    let counts = compile("variable", "int count = 1; void f(void) { count++; }");
    let error = Object::load(&counts).err().unwrap();
    assert_eq!(error.to_string(), "bad object file: it has the writable section .data");
}

#[test]
fn damage_gives_an_error_or_an_object_but_no_panic() {
    let whole = compile("damaged", SOURCE);
    assert!((0..whole.len()).all(|length| Object::load(&whole[..length]).is_err()));
    let mut refused = 0;
    for (index, flip) in (0..whole.len()).flat_map(|index| [(index, 0x01), (index, 0xff)]) {
        let mut damaged = whole.clone();
        damaged[index] ^= flip;
        refused += usize::from(Object::load(&damaged).is_err());
    }
    assert!(refused > 100, "{refused}");
}
