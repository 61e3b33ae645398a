"""The Debian package."""

import gzip
import hashlib
import tempfile
from pathlib import Path

from contents import (
    AUTHORS,
    LIBRARY,
    NAME,
    ROOT,
    SUMMARY,
    Build,
    Files,
    content,
    licences,
    mode,
    output,
)

ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
# apt installs the first of these that it has. Ubuntu 24.04 has the older ones under other names.
LLVM_PACKAGES = [f"libllvm{version}" for version in range(22, 14, -1)] + [
    f"libllvm{version}t64" for version in (17, 16, 15)
]
COMPLETIONS = {
    "bash": "usr/share/bash-completion/completions/weft",
    "fish": "usr/share/fish/vendor_completions.d/weft.fish",
    "zsh": "usr/share/zsh/vendor-completions/_weft",
}
DESCRIPTION = """\
 An OpenCL driver, which every OpenCL program finds through the ICD loader, and
 the weft command, which runs, checks and traces such programs."""


def payload(build: Build) -> dict[str, bytes]:
    files: Files = {
        "usr/lib/weft/weft": build.program,
        f"usr/lib/weft/{LIBRARY}": build.library,
        # Not a conffile, so that removing the package leaves no registration behind.
        "etc/OpenCL/vendors/weft.icd": f"/usr/lib/weft/{LIBRARY}\n",
        f"usr/share/doc/{NAME}/copyright": licences(),
        **{f"usr/share/doc/{NAME}/{page.name}": page for page in (ROOT / "docs").glob("*.*")},
    }
    for shell, path in COMPLETIONS.items():
        files[path] = output(build.program, "completions", shell)
    manual = gzip.compress(output(build.program, "man").encode(), mtime=0)
    contents = {path: content(source) for path, source in files.items()}
    return {**contents, "usr/share/man/man1/weft.1.gz": manual}


def control(build: Build, size: int) -> str:
    depends = [
        f"libc6 (>= 2.{build.needs.glibc})",
        "libgcc-s1",
        "ocl-icd-libopencl1 | libopencl1",
        " | ".join(LLVM_PACKAGES),
    ]
    fields = {
        "Package": NAME,
        "Version": build.version,
        "Architecture": ARCHITECTURES[build.needs.processor],
        "Maintainer": AUTHORS,
        "Installed-Size": size // 1024,
        "Depends": ", ".join(depends),
        "Suggests": "clang",
        "Provides": "opencl-icd",
        "Section": "libs",
        "Priority": "optional",
        "Description": f"{SUMMARY}\n{DESCRIPTION}",
    }
    return "".join(f"{name}: {value}\n" for name, value in fields.items())


def build(build: Build, out: Path) -> Path:
    files = payload(build)
    sums = "".join(f"{hashlib.md5(data).hexdigest()}  {path}\n" for path, data in files.items())
    files["DEBIAN/control"] = control(build, sum(map(len, files.values()))).encode()
    files["DEBIAN/md5sums"] = sums.encode()
    package = out.resolve() / f"{NAME}_{build.version}_{ARCHITECTURES[build.needs.processor]}.deb"
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        for path, data in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(data)
            (root / path).chmod(mode(data))
        (root / "usr/bin").mkdir()
        (root / "usr/bin/weft").symlink_to("../lib/weft/weft")
        for each in filter(Path.is_dir, [root, *root.rglob("*")]):
            each.chmod(0o755)
        output("dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", root, package)
    return package
