//! The front end, tested through what a kernel author sees: results, the log, and kernel facts.

mod diagnostics;
mod interface;
mod limits;
mod preprocessor;
mod run;

use weftcl_ir::Module;

/// Builds a program that must give no diagnostic.
fn module(source: &str, options: &str) -> Module {
    let outcome = weftcl_clc::build(source, options);
    assert_eq!(outcome.log, "");
    let module = outcome.value.expect("a build without errors succeeds");
    weftcl_ir::verify(&module).unwrap_or_else(|error| panic!("{error}\n{module}"));
    module
}
