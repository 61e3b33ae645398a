//! Completes a program with the built-in functions that it calls.
//!
//! The library is OpenCL C, cut into chunks. A chunk is compiled when a program first needs it, and
//! kept for the rest of the process.

use std::sync::{Arc, RwLock};

use rustc_hash::{FxBuildHasher, FxHashMap};
use weftcl_builtins::library::{Chunk, chunk_for};
use weftcl_ir::{FuncId, Module, Op};

use crate::diagnostics::Diagnostics;
use crate::lower::Purpose;
use crate::source::Location;
use crate::{Features, Options, Outcome, Preprocessed, limits, preprocess, translate};

/// Makes an executable of linked units: drops what no kernel reaches, makes indirect calls direct,
/// adds the library functions that are called, and reports what is still undefined.
pub fn finish(module: Module) -> Outcome<Module> {
    finish_unit(module, None)
}

/// [`finish`], which can quote the source if the program is one unit.
pub(crate) fn finish_unit(mut module: Module, source: Option<&Preprocessed>) -> Outcome<Module> {
    module.drop_unreachable();
    if let Some(func) = module.functions.values().find(|func| limits::loops_nest_too_deep(func)) {
        let (name, limit) = (&func.name, limits::LOOP_NESTING);
        return Outcome::failure(format!("error: loops nest more than {limit} deep in '{name}'\n"));
    }
    module.resolve_indirect_calls();
    crate::realign::realign_locals(&mut module);
    // An import appends declarations of what it calls, so the table grows under the loop.
    let mut id = FuncId(0);
    while let Some(func) = module.functions.get(id) {
        if let Some(chunk) = chunk_for(&func.name).filter(|_| !func.is_defined()) {
            let library = match compiled(chunk) {
                Ok(library) => library,
                Err(log) => return Outcome::failure(log),
            };
            let found = library.functions.iter().find(|(_, each)| {
                let signature = (&each.name, &each.params, &each.results);
                each.is_defined() && signature == (&func.name, &func.params, &func.results)
            });
            if let Some((source, _)) = found {
                module.import(id, &library, source);
            }
        }
        id.0 += 1;
    }
    let log: String = module
        .undefined()
        .take(limits::ERRORS as usize)
        .map(|name| undefined(&module, name, source))
        .collect();
    Outcome { value: log.is_empty().then_some(module), log }
}

/// After linking the source text is gone, but a use still knows its position.
fn undefined(module: &Module, name: &str, source: Option<&Preprocessed>) -> String {
    let mut uses = module.functions.values().flat_map(|func| {
        func.blocks.values().flat_map(|block| &block.insts).map(|&inst| &func.values[inst])
    });
    let first = uses.find(|value| match value.op {
        Op::Call(id) => module.functions[id].name == name,
        Op::GlobalAddr(id) => module.globals[id].name == name,
        _ => false,
    });
    let message = format!("'{name}' is used but not defined");
    let loc = first.map(|value| value.loc).filter(|loc| loc.line != 0);
    if let Some((loc, Preprocessed { sources, tokens, .. })) = loc.zip(source) {
        let wanted = Location { name: loc.file.into(), line: loc.line, column: loc.column.into() };
        if let Some(token) = tokens.iter().find(|token| sources.locate(token.pos) == wanted) {
            let mut log = Diagnostics::default();
            log.error(sources, token.pos, &message);
            return log.outcome(None::<()>).log;
        }
    }
    let place = loc.map(|loc| {
        format!("  --> {}:{}:{}\n", module.files[usize::from(loc.file)], loc.line, loc.column)
    });
    format!("error: {message}\n{}", place.unwrap_or_default())
}

fn compiled(chunk: Chunk) -> Result<Arc<Module>, String> {
    // Nobody waits for this lock, which the child of a fork may find taken for ever.
    static CHUNKS: RwLock<FxHashMap<Chunk, Arc<Module>>> =
        RwLock::new(FxHashMap::with_hasher(FxBuildHasher));
    if let Some(module) = CHUNKS.try_read().ok().and_then(|chunks| chunks.get(&chunk).cloned()) {
        return Ok(module);
    }
    let (options, features) =
        (Options { no_warnings: true, ..Options::default() }, Features::all());
    let outcome = preprocess(chunk.source().as_bytes(), &[], &options, &features)
        .and_then(|source| translate(&source, &options, &features, Purpose::Library));
    let Some(module) = outcome.value else {
        return Err(format!(
            "error: Weft's own '{}' does not compile:\n{}",
            chunk.file(),
            outcome.log
        ));
    };
    let module = Arc::new(module);
    if let Ok(mut chunks) = CHUNKS.try_write() {
        chunks.insert(chunk, module.clone());
    }
    Ok(module)
}
