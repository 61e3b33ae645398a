//! The executable on its own, as `cargo install` leaves it, and `weft install`.

use crate::{Sandbox, WEFT, assert_has, client, expect};

#[test]
fn the_executable_alone_is_enough_even_with_no_cache() {
    let sandbox = Sandbox::new();
    expect(0, &mut sandbox.command("cp", &[WEFT, "moved"]));
    for cache in ["cache", "moved/impossible"] {
        let mut command = sandbox.command("./moved", &["run", "--stats", client(), "twice"]);
        command.env("WEFT_TIER", "tuned").env("WEFT_CACHE_DIR", cache).env("TMPDIR", &sandbox.0);
        assert_has(&expect(0, &mut command), "vectorised 1,");
    }
}

#[test]
fn an_installed_driver_works_without_weft_run_until_it_is_uninstalled() {
    let sandbox = Sandbox::new();
    expect(0, &mut sandbox.weft(&["install", "--prefix", "p"]));
    let (library, icd) =
        (sandbox.0.join("p/lib/weft/libweftcl.so"), "p/etc/OpenCL/vendors/weft.icd");
    let line = std::fs::read_to_string(sandbox.0.join(icd)).unwrap();
    assert_eq!(line, format!("{}\n", library.canonicalize().unwrap().display()));

    // The library serves as its own loader, so that the test needs none.
    std::os::unix::fs::symlink(&library, sandbox.0.join("libOpenCL.so.1")).unwrap();
    let mut program = sandbox.command(client(), &["twice"]);
    expect(0, program.env("LD_LIBRARY_PATH", &sandbox.0).env("WEFT_TIER", "tuned"));

    expect(0, &mut sandbox.weft(&["uninstall", "--prefix", "p"]));
    assert!(!sandbox.0.join(icd).exists() && !sandbox.0.join("p/lib/weft").exists());
    assert_has(&expect(0, &mut sandbox.weft(&["uninstall", "--prefix", "p"])), "not installed");
}

#[test]
fn a_libllvm_beside_the_executable_is_found_and_is_installed_with_it() {
    const NAME: &str = "llvm/libLLVM.so.99.1";
    let sandbox = Sandbox::new();
    let llvm = weftcl_llvm::Helper::new(WEFT.into(), weftcl_llvm::Choice::Search).info().unwrap();
    expect(0, &mut sandbox.command("cp", &[WEFT, "weft"]));
    std::fs::create_dir(sandbox.0.join("llvm")).unwrap();
    std::os::unix::fs::symlink(llvm.library, sandbox.0.join(NAME)).unwrap();

    // `weft run` unpacks a copy of the executable, and that copy is the helper.
    expect(0, &mut sandbox.command("./weft", &["run", "true"]));
    let mut doctor = sandbox.command("sh", &["-c", "cache/drivers/*/weft doctor"]);
    assert_has(&expect(0, doctor.env_remove("WEFT_LLVM")), NAME);

    expect(0, &mut sandbox.command("./weft", &["install", "--prefix", "p"]));
    let mut doctor = sandbox.command("p/lib/weft/weft", &["doctor"]);
    assert_has(&expect(0, doctor.env_remove("WEFT_LLVM")), &format!("p/lib/weft/{NAME}\n"));

    expect(0, &mut sandbox.weft(&["uninstall", "--prefix", "p"]));
    assert!(!sandbox.0.join("p/lib/weft").exists());
}

#[test]
fn a_second_copy_gives_way_to_the_one_that_is_registered() {
    let sandbox = Sandbox::new();
    for prefix in ["chosen", "other"] {
        expect(0, &mut sandbox.weft(&["install", "--prefix", prefix]));
    }
    let [chosen, other] =
        ["chosen", "other"].map(|it| sandbox.0.join(it).join("etc/OpenCL/vendors"));
    std::fs::rename(other.join("weft.icd"), chosen.join("other.icd")).unwrap();
    // Only the chosen copy can tune, and the client insists on one platform.
    std::fs::remove_file(sandbox.0.join("other/lib/weft/weft")).unwrap();
    let vendors = format!("OCL_ICD_VENDORS={}", chosen.display());
    expect(0, sandbox.weft(&["run", "env", &vendors, client(), "twice"]).env("WEFT_TIER", "tuned"));
}
