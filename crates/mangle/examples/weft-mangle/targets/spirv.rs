//! SPIR-V modules.

#[allow(dead_code, reason = "no result is checked here")]
#[path = "../../../../icd/tests/api/il/assemble.rs"]
mod assemble;

use weftcl_clc::{Features, Options};
use weftcl_spirv::{Constants, Il, Request};

use self::assemble::Assembly;
use super::{Result, Trial, back_ends, made};
use crate::tree::Tree;
use crate::worker::stage;

pub fn seeds(tree: &Tree) -> Vec<Vec<u8>> {
    let is_whole = |text: &String| {
        text.ends_with("FunctionEnd") && text.starts_with('\n') && !text.contains('{')
    };
    let embedded = tree.literals("api/il/mod").into_iter().filter(is_whole);
    let texts = tree.texts("api/il/", "txt").map(String::from).chain(embedded);
    texts
        .map(|text| Assembly::of(&text).bytes())
        .chain(tree.files("", "spv").map(Vec::from))
        .collect()
}

pub fn check(input: &[u8], trial: &mut Trial) -> Result {
    stage("the outline");
    let il = Il::parse(input).map_err(|error| error.to_string())?;
    let (constants, options) = (&Constants::new(), &Options::default());
    let request = |features| Request { constants, options, features };
    let (cpu, gpu) = (&Features::all(), &Features::gpu());
    stage("the front end");
    back_ends::check(&made(il.compile_executable(request(cpu)))?, cpu, trial);
    stage("the front end");
    drop(made(il.compile(request(cpu))));
    made(il.compile_executable(request(gpu)))
        .iter()
        .for_each(|it| back_ends::check(it, gpu, trial));
    Ok(())
}
