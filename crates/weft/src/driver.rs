//! Puts the driver library, which travels inside this program, where a loader can find it.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use weftcl_llvm::{BUNDLE, bundled};

use crate::Result;

pub const LIBRARY_NAME: &str = "libweftcl.so";
/// The library looks for its helper under this name, beside itself.
pub const PROGRAM_NAME: &str = "weft";
pub const ICD_NAME: &str = "weft.icd";
pub const LOADER_NAME: &str = "libOpenCL.so.1";

/// Unpacked copies of other builds are removed when they have not been used for this long.
const KEPT_FOR: Duration = Duration::from_secs(14 * 24 * 3600);

static LIBRARY: &[u8] = weftcl_embed::driver_library!();

pub fn this_program() -> Result<PathBuf> {
    std::env::current_exe().map_err(|error| format!("cannot find this program's file: {error}"))
}

/// Whether programs that are linked with an ICD loader will find one.
pub fn has_loader() -> bool {
    // SAFETY: loading the loader starts no driver; it looks for them on the first call.
    unsafe { libloading::Library::new(LOADER_NAME) }.is_ok()
}

/// The driver, ready for use without being installed.
pub struct Unpacked {
    pub library: PathBuf,
    /// A directory whose only `.icd` file names the library.
    pub vendors: PathBuf,
    /// A directory in which the library has the loader's names.
    pub as_loader: PathBuf,
}

impl Unpacked {
    /// Writes the headers of CUDA and HIP, and gives their directory.
    pub fn add_headers(&self, headers: &[(&str, String)]) -> Result<PathBuf> {
        let directory = self.vendors.with_file_name("include");
        for (name, text) in headers {
            let path = directory.join(name);
            if !fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
                fs::create_dir_all(path.parent().unwrap_or(&directory))
                    .and_then(|()| replace(&path, 0o644, |file| file.write_all(text.as_bytes())))
                    .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
            }
        }
        Ok(directory)
    }
}

/// A directory in which built programs can go on finding the library, as they could not in the cache.
pub fn lasting_directory() -> Result<PathBuf> {
    let beside = this_program()?.with_file_name(LIBRARY_NAME);
    if is_our_library(&beside) {
        return Ok(beside.with_file_name(""));
    }
    let directory = weftcl_settings::get().data_dir.clone();
    let directory =
        directory.ok_or("there is no place for the library: set HOME or XDG_DATA_HOME")?;
    if !is_our_library(&directory.join(LIBRARY_NAME)) {
        fs::create_dir_all(&directory).and_then(|()| write_files(&directory)).map_err(|error| {
            format!("cannot put the library in {}: {error}", directory.display())
        })?;
    }
    Ok(directory)
}

/// Unpacks into the cache or, failing that, into a temporary directory.
pub fn unpack() -> Result<Unpacked> {
    let program = this_program()?;
    // In a build directory the same library is already beside this program.
    let beside = Some(program.with_file_name(LIBRARY_NAME))
        .filter(|library| program.ends_with(PROGRAM_NAME) && is_our_library(library));
    let identity = match &beside {
        Some(library) => library.as_os_str().as_bytes().to_vec(),
        None => weftcl_host::own_file::build_id(),
    };
    let name = blake3::hash(&identity).to_hex();
    let cache = weftcl_settings::get().cache_dir.as_ref().map(|cache| cache.join("drivers"));
    let temporary = std::env::temp_dir().join(format!("weft-{}", user()));
    let mut problems = Vec::new();
    for root in cache.into_iter().chain(std::path::absolute(temporary)) {
        match unpack_into(&root, &name[..16], &program, beside.clone()) {
            Ok(unpacked) => return Ok(unpacked),
            Err(error) => problems.push(format!("{} ({error})", root.display())),
        }
    }
    let places = problems.join(" or ");
    Err(format!("cannot unpack the driver into {places}; set WEFT_CACHE_DIR to another directory"))
}

fn unpack_into(
    root: &Path,
    name: &str,
    program: &Path,
    beside: Option<PathBuf>,
) -> io::Result<Unpacked> {
    let mut private = DirBuilder::new();
    private.recursive(true).mode(0o700).create(root)?;
    let about = root.symlink_metadata()?;
    if about.uid() != user() || about.mode() & 0o022 != 0 {
        return Err(io::Error::other("other users can write to it"));
    }
    let home = root.join(name);
    let (vendors, as_loader) = (home.join("vendors"), home.join("loader"));
    private.create(&vendors).and_then(|()| private.create(&as_loader))?;
    let _ = File::open(&home).and_then(|home| home.set_modified(SystemTime::now()));
    let library = beside.clone().unwrap_or_else(|| home.join(LIBRARY_NAME));
    if beside.is_none() {
        let size = |path: &Path| path.metadata().ok().map(|about| about.len());
        if !is_our_library(&library) || size(&home.join(PROGRAM_NAME)) != size(program) {
            remove_old_builds(root);
            write_driver(&home)?;
        }
        if !bundled(program).is_empty() {
            try_link(&home.join(BUNDLE), &program.with_file_name(BUNDLE));
        }
        if !may_execute(&library) {
            return Err(io::Error::other("its file system forbids running programs"));
        }
    }
    register(&vendors, &library)?;
    // Without these, only a machine that has no loader is worse off.
    for name in [LOADER_NAME, "libOpenCL.so"] {
        try_link(&as_loader.join(name), &library);
    }
    Ok(Unpacked { library, vendors, as_loader })
}

/// Writes the library and its helper into a directory, with any libLLVM that came with them.
pub fn write_files(directory: &Path) -> io::Result<()> {
    write_driver(directory)?;
    let bundle = directory.join(BUNDLE);
    for llvm in bundled(&std::env::current_exe()?) {
        create_public(&bundle)?;
        copy(&llvm, &bundle.join(llvm.file_name().unwrap_or_default()))?;
    }
    Ok(())
}

fn write_driver(directory: &Path) -> io::Result<()> {
    if LIBRARY.is_empty() {
        return Err(io::Error::other("this program was built without the driver inside"));
    }
    copy(&std::env::current_exe()?, &directory.join(PROGRAM_NAME))?;
    replace(&directory.join(LIBRARY_NAME), 0o755, |file| file.write_all(LIBRARY))
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    replace(to, 0o755, |file| io::copy(&mut File::open(from)?, file).map(drop))
}

/// Makes a symbolic link, or redirects one, if it can.
fn try_link(link: &Path, target: &Path) {
    if link.read_link().is_ok_and(|old| old != target) {
        let _ = fs::remove_file(link);
    }
    let _ = symlink(target, link);
}

/// Makes the missing directories of a path readable by everyone, whatever the umask.
pub fn create_public(directory: &Path) -> io::Result<()> {
    let missing: Vec<_> = directory.ancestors().take_while(|each| !each.exists()).collect();
    fs::create_dir_all(directory)?;
    missing.iter().try_for_each(|each| fs::set_permissions(each, fs::Permissions::from_mode(0o755)))
}

/// Names a library in a loader's directory of vendors.
pub fn register(vendors: &Path, library: &Path) -> io::Result<()> {
    let (path, line) = (vendors.join(ICD_NAME), [library.as_os_str().as_bytes(), b"\n"].concat());
    if fs::read(&path).is_ok_and(|old| old == line) {
        return Ok(());
    }
    replace(&path, 0o644, |file| file.write_all(&line))
}

/// Replaces a file in one step, so that no reader sees half of it and running programs keep the old.
fn replace(path: &Path, mode: u32, fill: impl Fn(&mut File) -> io::Result<()>) -> io::Result<()> {
    let draft = path.with_extension(format!("draft{}", std::process::id()));
    let written = File::create(&draft).and_then(|mut file| {
        fill(&mut file)?;
        file.set_permissions(fs::Permissions::from_mode(mode))
    });
    written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| drop(fs::remove_file(&draft)))
}

pub fn is_our_library(path: &Path) -> bool {
    let Ok(mut file) = File::open(path) else { return false };
    let mut buffer = vec![0; 64 << 10];
    file.metadata().is_ok_and(|about| about.len() == LIBRARY.len() as u64)
        && LIBRARY.chunks(buffer.len()).all(|chunk| {
            let found = &mut buffer[..chunk.len()];
            file.read_exact(found).is_ok() && found == chunk
        })
}

fn remove_old_builds(root: &Path) {
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|about| about.modified()).map(|time| time.elapsed());
        if matches!(age, Ok(Ok(age)) if age > KEPT_FOR) && entry.path().join("loader").is_dir() {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn user() -> u32 {
    // SAFETY: `geteuid` has no preconditions.
    unsafe { libc::geteuid() }
}

fn may_execute(path: &Path) -> bool {
    let Ok(path) = std::ffi::CString::new(path.as_os_str().as_bytes()) else { return false };
    // SAFETY: `path` is a C string.
    unsafe { libc::access(path.as_ptr(), libc::X_OK) == 0 }
}
