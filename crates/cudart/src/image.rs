//! What an executable holds for each source file: a line that names the format, PTX text and a NUL.
//!
//! Built programs must keep running, so another layout needs another line.

use weftcl_runtime::Features;

use crate::bind::bind;

const WHOLE: &str = "// Weft device code 1\n";
/// It is linked with all such code of its executable or library.
const RELOCATABLE: &str = "// Weft relocatable device code 1\n";

/// What to embed in the host's object for this PTX, unless something in it is unsupported.
pub fn pack(ptx: &str, is_relocatable: bool) -> Result<Vec<u8>, String> {
    let format = if is_relocatable {
        crate::bind::read(&[ptx]).map(|_| RELOCATABLE)?
    } else {
        bind(&[ptx], &[], &Features::gpu()).map(|_| WHOLE)?
    };
    Ok([format, ptx, "\0"].concat().into())
}

pub fn is_relocatable(contents: &str) -> bool {
    contents.starts_with(RELOCATABLE)
}

/// The PTX, if the format is known.
pub fn unpack(contents: &str) -> Option<&str> {
    [WHOLE, RELOCATABLE].into_iter().find_map(|format| contents.strip_prefix(format))
}

/// Whether the relocatable code in the file of an executable or a library is complete.
pub fn check_linking(file: &[u8]) -> Result<(), String> {
    let texts = file.split(|&byte| byte == 0).filter_map(|run| {
        let start = run.windows(RELOCATABLE.len()).position(|it| it == RELOCATABLE.as_bytes())?;
        unpack(str::from_utf8(&run[start..]).ok()?)
    });
    bind(&texts.collect::<Vec<_>>(), &[], &Features::gpu()).map(drop)
}
