//! Lists the libLLVM files on this machine, by their names alone.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::{Choice, OLDEST_LLVM};

/// A package may put a libLLVM in a directory of this name, beside the helper program.
pub const BUNDLE: &str = "llvm";

/// The libraries in the bundle of a helper program, if that belongs to its owner or to root.
pub fn bundled(program: &Path) -> Vec<PathBuf> {
    let owner = |path: &Path| Some(path.metadata().ok()?.uid());
    let bundle = program.with_file_name(BUNDLE);
    let is_trusted = [owner(program), Some(0)].contains(&owner(&bundle));
    if is_trusted { entries(&bundle, "libLLVM") } else { Vec::new() }
}

/// The libraries to try, best first.
pub fn candidates(choice: &Choice) -> Vec<PathBuf> {
    match choice {
        Choice::Search => {
            let own = env::current_exe().map(|program| bundled(&program)).unwrap_or_default();
            newest_first([own, libraries_in(usual_directories())].concat())
        }
        Choice::Path(path) if path.is_dir() => {
            newest_first(libraries_in(vec![path.clone(), path.join("lib")]))
        }
        // `dlopen` would search for a name without a slash.
        Choice::Path(path) => vec![std::path::absolute(path).unwrap_or_else(|_| path.clone())],
        Choice::None => Vec::new(),
    }
}

/// What to tell a user for whom no candidate could be loaded.
pub fn advice(choice: &Choice, failures: &[String]) -> String {
    let place = match choice {
        Choice::Path(path) => format!("at {} (WEFT_LLVM)", path.display()),
        _ => "in Rust's toolchains, the system's libraries or a conda environment".to_owned(),
    };
    let tried: String = failures.iter().map(|failure| format!("\n  {failure}")).collect();
    format!(
        "found no usable libLLVM {OLDEST_LLVM} or later {place}{tried}\n\
         Install Rust with rustup, or a package such as libllvm19 (apt, conda-forge), llvm-libs \
         (dnf, pacman) or the wheel weftcl-llvm, or set WEFT_LLVM to the library's path"
    )
}

fn usual_directories() -> Vec<PathBuf> {
    let list = |name| env::split_paths(&env::var_os(name).unwrap_or_default()).collect::<Vec<_>>();
    let under = |name, rest| env::var_os(name).map(|root| Path::new(&root).join(rest));
    let prefixes: Vec<_> =
        list("PATH").iter().filter_map(|bin| Some(bin.parent()?.into())).collect();

    let mut rustups: Vec<_> =
        [under("RUSTUP_HOME", ""), under("HOME", ".rustup")].into_iter().flatten().collect();
    let cargos = prefixes.iter().filter(|prefix: &&PathBuf| prefix.ends_with(".cargo"));
    rustups.extend(cargos.map(|cargo| cargo.with_file_name(".rustup")));
    let toolchains = rustups.iter().flat_map(|rustup| entries(&rustup.join("toolchains"), ""));

    let mut directories: Vec<_> = toolchains.map(|toolchain| toolchain.join("lib")).collect();
    directories.push(format!("/usr/lib/{}-linux-gnu", env::consts::ARCH).into());
    for root in ["/usr/lib", "/usr/lib64", "/usr/lib/llvm", "/usr/local/lib"].map(Path::new) {
        directories.push(root.into());
        let versions = entries(root, if root.ends_with("llvm") { "" } else { "llvm" });
        directories.extend(versions.iter().flat_map(|each| [each.join("lib"), each.join("lib64")]));
    }
    directories.extend(list("LD_LIBRARY_PATH"));
    directories.extend(under("CONDA_PREFIX", "lib"));
    directories.extend(prefixes.iter().map(|prefix| prefix.join("lib")));
    // Never load code from wherever the application happens to run.
    directories.retain(|directory| directory.is_absolute());
    directories
}

fn entries(directory: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = directory.read_dir().into_iter().flatten().flatten();
    let wanted =
        all.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
    let mut paths: Vec<_> = wanted.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Tells whether a path leads to something that no earlier one did.
fn novelty() -> impl FnMut(&Path) -> bool {
    let mut seen = HashSet::new();
    move |path| path.canonicalize().is_ok_and(|real| seen.insert(real))
}

fn libraries_in(directories: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut is_new = novelty();
    let distinct = directories.iter().filter(|directory| is_new(directory));
    distinct.flat_map(|directory| entries(directory, "libLLVM")).collect()
}

fn newest_first(libraries: Vec<PathBuf>) -> Vec<PathBuf> {
    let (mut found, mut is_new) = (Vec::new(), novelty());
    for path in libraries {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // Some files with such names are linker scripts of one line.
        let is_library = || path.metadata().is_ok_and(|file| file.len() > 4096);
        if let Some(major) = major_version(&name)
            && major >= OLDEST_LLVM
            && is_library()
            && is_new(&path)
        {
            found.push(((Reverse(major), name.contains("nightly")), path));
        }
    }
    found.sort_by_key(|(rank, _)| *rank);
    found.into_iter().map(|(_, path)| path).collect()
}

fn major_version(file_name: &str) -> Option<u32> {
    let rest = file_name.strip_prefix("libLLVM").filter(|rest| rest.contains(".so"))?;
    let rest = rest.strip_prefix(".so.").or(rest.strip_prefix('-'))?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::major_version;

    #[test]
    fn versions_are_read_from_every_naming_scheme() {
        for (name, major) in [
            ("libLLVM-15.so.1", Some(15)),
            ("libLLVM-14.0.6.so.1", Some(14)),
            ("libLLVM.so.19.1", Some(19)),
            ("libLLVM.so.22.1-rust-1.95.0-stable", Some(22)),
            ("libLLVM-17-rust-1.75.0-stable.so", Some(17)),
            ("libLLVMSPIRVLib.so.19.1", None),
            ("libLLVM-C.so", None),
            ("libLLVM-19.a", None),
        ] {
            assert_eq!(major_version(name), major, "{name}");
        }
    }
}
