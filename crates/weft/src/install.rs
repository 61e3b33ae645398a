//! `weft install` and `weft uninstall`: registers the driver with the ICD loaders.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command, value_parser};

use crate::driver::{self, ICD_NAME, LIBRARY_NAME, PROGRAM_NAME, create_public};
use crate::{Result, print};

/// Where every loader looks by default.
pub const SYSTEM_VENDORS: &str = "/etc/OpenCL/vendors";
const SYSTEM_FILES: &str = "/usr/local/lib/weft";

pub fn describe_install() -> Command {
    Command::new("install")
        .about("Register the driver, so that every program sees it")
        .arg(prefix())
}

pub fn describe_uninstall() -> Command {
    Command::new("uninstall").about("Remove what `weft install` wrote").arg(prefix())
}

fn prefix() -> Arg {
    Arg::new("prefix")
        .long("prefix")
        .value_name("DIR")
        .value_parser(value_parser!(PathBuf))
        .help("Use DIR/lib/weft and DIR/etc/OpenCL/vendors instead of the system's directories")
}

struct Places {
    files: PathBuf,
    vendors: PathBuf,
}

impl Places {
    fn new(matches: &ArgMatches) -> Result<Self> {
        let Some(prefix) = matches.get_one::<PathBuf>("prefix") else {
            return Ok(Self { files: SYSTEM_FILES.into(), vendors: SYSTEM_VENDORS.into() });
        };
        let prefix = std::path::absolute(prefix).map_err(|error| explain("use", prefix, &error))?;
        Ok(Self { files: prefix.join("lib/weft"), vendors: prefix.join("etc/OpenCL/vendors") })
    }
}

fn explain(verb: &str, path: &Path, error: &io::Error) -> String {
    let advice = match error.kind() {
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            "; run this as root, or name a directory of your own with --prefix"
        }
        _ => "",
    };
    format!("cannot {verb} {}: {error}{advice}", path.display())
}

pub fn install(matches: &ArgMatches) -> Result<ExitCode> {
    let Places { files, vendors } = Places::new(matches)?;
    let library = files.join(LIBRARY_NAME);
    create_public(&vendors).map_err(|error| explain("create", &vendors, &error))?;
    create_public(&files).map_err(|error| explain("create", &files, &error))?;
    driver::write_files(&files).map_err(|error| explain("write to", &files, &error))?;
    driver::register(&vendors, &library).map_err(|error| explain("write to", &vendors, &error))?;
    let (library, icd) = (library.display(), vendors.join(ICD_NAME));
    print(format_args!("Installed {library}\nRegistered in {}\n", icd.display()))?;
    if vendors != Path::new(SYSTEM_VENDORS) {
        let setting = format!("OCL_ICD_VENDORS={}/", vendors.display());
        print(format_args!("Unless your loader belongs to this prefix, set {setting}\n"))?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn uninstall(matches: &ArgMatches) -> Result<ExitCode> {
    let Places { files, vendors } = Places::new(matches)?;
    let mut removed = false;
    let own = [vendors.join(ICD_NAME), files.join(LIBRARY_NAME), files.join(PROGRAM_NAME)];
    for path in own.into_iter().chain(weftcl_llvm::bundled(&files.join(PROGRAM_NAME))) {
        match fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            outcome => outcome.map_err(|error| explain("remove", &path, &error))?,
        }
        print(format_args!("Removed {}\n", path.display()))?;
        removed = true;
    }
    // These stay if they hold someone else's files.
    let _ = fs::remove_dir(files.join(weftcl_llvm::BUNDLE));
    let _ = fs::remove_dir(&files);
    if !removed {
        print(format_args!("Weft is not installed in {}\n", files.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}
