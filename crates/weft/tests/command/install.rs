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
