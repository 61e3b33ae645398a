//! Turns the addresses of call sites into functions, files and lines, and leaves out wrappers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use addr2line::gimli::{Dwarf, EndianSlice, NativeEndian, SectionId};
use object::{Object, ObjectSection, ObjectSymbol};
use weftcl_check::{Finding, Frame};

/// How many frames of a call's stack a report keeps.
const FRAMES: usize = 4;
/// A larger file is not source.
const SOURCE_BYTES: u64 = 16 << 20;

/// Gives each label the program's own frames, with the text of the first.
pub fn resolve(findings: &mut [Finding]) {
    let mut wanted = HashMap::<&str, Vec<u64>>::new();
    let labels = findings.iter().flat_map(|finding| &finding.labels);
    for frame in labels.flat_map(|label| &label.stack).filter(|frame| !frame.module.is_empty()) {
        wanted.entry(&frame.module).or_default().push(frame.address);
    }
    let named: HashMap<String, _> = (wanted.into_iter())
        .map(|(module, addresses)| (module.into(), look_up(module, addresses).unwrap_or_default()))
        .collect();
    let mut sources = HashMap::new();
    for label in findings.iter_mut().flat_map(|finding| &mut finding.labels) {
        // A kernel's frames are complete already.
        if label.stack.iter().all(|frame| frame.module.is_empty()) {
            continue;
        }
        let inlined = |frame: &Frame| named.get(&frame.module)?.get(&frame.address).cloned();
        let all = label.stack.iter().flat_map(|it| inlined(it).unwrap_or_else(|| vec![it.clone()]));
        let (wrappers, own): (Vec<_>, Vec<_>) = all.partition(Frame::is_wrapper);
        label.stack = if own.is_empty() { wrappers } else { own };
        // The inner calls of a library with no symbols would crowd out the program's own.
        label.stack.dedup_by(|caller, callee| {
            caller.function.is_empty() && caller.module == callee.module
        });
        label.stack.truncate(FRAMES);
        if let Some(first) = label.stack.first_mut().filter(|first| first.line > 0) {
            first.quote(sources.entry(first.file.clone()).or_insert_with(|| source(&first.file)));
        }
    }
}

fn source(file: &str) -> String {
    let is_source = std::fs::metadata(file).is_ok_and(|it| it.is_file() && it.len() < SOURCE_BYTES);
    let bytes = is_source.then(|| std::fs::read(file).ok()).flatten();
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into()
}

/// The frames at each address of a module, innermost first.
fn look_up(module: &str, mut addresses: Vec<u64>) -> Option<HashMap<u64, Vec<Frame>>> {
    let bytes = std::fs::read(module).ok()?;
    let file = object::File::parse(&*bytes).ok()?;
    let apart = debug_file(Path::new(module), &file).and_then(|path| std::fs::read(path).ok());
    let apart = apart.as_deref().and_then(|bytes| object::File::parse(bytes).ok());
    let debug = apart.as_ref().unwrap_or(&file);
    let section = |id: SectionId| {
        let section = debug.section_by_name(id.name());
        let plain = section
            .and_then(|it| it.compressed_data().ok())
            .filter(|it| it.format == object::CompressionFormat::None);
        Ok::<_, ()>(EndianSlice::new(plain.map_or(&[], |it| it.data), NativeEndian))
    };
    let lines = addr2line::Context::from_dwarf(Dwarf::load(section).ok()?).ok();
    let mut symbols: Vec<_> = (debug.symbols().chain(file.dynamic_symbols()))
        .filter(|symbol| symbol.kind() == object::SymbolKind::Text && symbol.size() > 0)
        .collect();
    symbols.sort_by_key(ObjectSymbol::address);

    let frames_at = |address: u64| {
        let bare = Frame { module: module.into(), address, ..Frame::default() };
        let found = lines.as_ref().and_then(|it| it.find_frames(address).skip_all_loads().ok());
        let found =
            found.into_iter().flat_map(|mut it| std::iter::from_fn(move || it.next().ok()?));
        let mut frames = Vec::from_iter(found.map(|frame| {
            let name = frame.function.as_ref().and_then(|name| name.demangle().ok());
            let place = frame.location.as_ref();
            Frame {
                function: name.unwrap_or_default().into(),
                file: place.and_then(|place| place.file).unwrap_or_default().into(),
                line: place.and_then(|place| place.line).unwrap_or(0),
                column: place.and_then(|place| place.column).unwrap_or(0),
                ..bare.clone()
            }
        }));
        if frames.is_empty() {
            frames.push(bare);
        }
        let before = symbols[..symbols.partition_point(|it| it.address() <= address)].last();
        let name =
            before.filter(|it| address - it.address() < it.size()).and_then(|it| it.name().ok());
        if let Some((outer, name)) = frames.last_mut().filter(|it| it.function.is_empty()).zip(name)
        {
            outer.function = addr2line::demangle_auto(name.into(), None).into();
        }
        (address, frames)
    };
    addresses.sort_unstable();
    addresses.dedup();
    Some(addresses.into_iter().map(frames_at).collect())
}

/// The file that has a module's debug information, if that was split off.
fn debug_file(module: &Path, file: &object::File<'_>) -> Option<PathBuf> {
    let by_id =
        file.build_id().ok().flatten().and_then(<[u8]>::split_first).map(|(first, rest)| {
            let rest = String::from_iter(rest.iter().map(|byte| format!("{byte:02x}")));
            PathBuf::from(format!("/usr/lib/debug/.build-id/{first:02x}/{rest}.debug"))
        });
    let link = file.gnu_debuglink().ok().flatten();
    let by_name = link.map(|(name, _)| module.with_file_name(&*String::from_utf8_lossy(name)));
    by_id.into_iter().chain(by_name).find(|path| path.is_file())
}
