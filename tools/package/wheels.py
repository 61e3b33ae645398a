"""The Python wheels: the driver, and a libLLVM for it."""

import base64
import hashlib
import re
import stat
import zipfile
from pathlib import Path

from contents import (
    AUTHORS,
    LIBRARY,
    NAME,
    ROOT,
    SUMMARY,
    Build,
    Files,
    Needs,
    Refusal,
    content,
    licences,
    mode,
    output,
    own,
)

# Those of the libraries that a manylinux wheel may count on whose versions need no check.
COMMON_LIBRARY = re.compile(r"(lib(c|m|dl|rt|pthread|util|gcc_s|z)|ld-linux-.*)\.so\.\d")


def platform_tag(needs: Needs) -> str:
    if all(COMMON_LIBRARY.fullmatch(library) for library in needs.libraries):
        return f"manylinux_2_{needs.glibc}_{needs.processor}"
    return f"linux_{needs.processor}"


def write(
    out: Path, needs: Needs, fields: dict[str, str], files: Files, information: Files
) -> Path:
    """`fields` are the metadata, and `information` is what else `.dist-info` holds."""
    stem = f"{fields['Name'].replace('-', '_')}-{fields['Version']}"
    tag = f"py3-none-{platform_tag(needs)}"
    metadata = [("Metadata-Version", "2.4"), *fields.items(), ("Author", AUTHORS)]
    licence_paths = (path for path in information if path.startswith("licenses/"))
    metadata += [("License-File", path.removeprefix("licenses/")) for path in licence_paths]
    information = {
        **information,
        "METADATA": "".join(f"{name}: {value}\n" for name, value in metadata),
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: {NAME}\nRoot-Is-Purelib: false\nTag: {tag}\n",
    }
    files = {**files, **{f"{stem}.dist-info/{path}": each for path, each in information.items()}}
    wheel = out / f"{stem}-{tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:

        def add(path: str, data: bytes) -> str:
            """Gives the file's line in the record."""
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (stat.S_IFREG | mode(data)) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
            return f"{path},sha256={digest.decode()},{len(data)}\n"

        lines = "".join(add(path, content(source)) for path, source in files.items())
        record = f"{stem}.dist-info/RECORD"
        add(record, f"{lines}{record},,\n".encode())
    return wheel


def build_driver(build: Build, out: Path) -> Path:
    fields = {
        "Name": NAME,
        "Version": build.version,
        "Summary": SUMMARY,
        "License-Expression": own("license"),
        "Requires-Python": ">=3.8",
        "Provides-Extra": "llvm",
        "Requires-Dist": f'{NAME}-llvm; extra == "llvm"',
    }
    files: Files = {
        # Apart from the library, so that `weft run` unpacks a copy to which this one gives way.
        f"{NAME}/bin/weft": build.program,
        f"{NAME}/lib/{LIBRARY}": build.library,
        **{f"{NAME}/{file.name}": file for file in (ROOT / "tools/package" / NAME).glob("*.py")},
        # The loader inside PyOpenCL's wheel lives in this directory, and reads it as well as the
        # system's. `dlopen` takes $ORIGIN for the directory of its caller.
        "pyopencl/.libs/weft.icd": f"$ORIGIN/../../{NAME}/lib/{LIBRARY}\n",
    }
    information: Files = {
        "entry_points.txt": f"[console_scripts]\nweft = {NAME}.__main__:main\n",
        "licenses/LICENSE": licences(),
    }
    return write(out, build.needs, fields, files, information)


def toolchain_llvm() -> tuple[Path, list[Path]]:
    """Rust's libLLVM and its licences. Unlike a distribution's, it needs little but glibc."""
    sysroot = Path(output("rustc", "--print", "sysroot").strip())
    libraries = sorted(sysroot.glob("lib/libLLVM.so.*"))
    if not libraries:
        raise Refusal(f"there is no libLLVM in {sysroot}; name one with --llvm")
    names = ("Apache-2.0", "LLVM-exception", "NCSA")
    return libraries[0], [sysroot / f"share/doc/rust/licenses/{name}.txt" for name in names]


def build_llvm(library: Path, licence_files: list[Path], out: Path) -> Path:
    # Weft chooses among libraries by the version in their names.
    version = re.match(r"libLLVM(?:\.so\.|-(?=.*\.so))(\d+)", library.name)
    if version is None or int(version[1]) < 15:
        raise Refusal(f"{library.name} is not the name of a libLLVM of version 15 or later")
    fields = {
        "Name": f"{NAME}-llvm",
        "Version": own("version"),
        "Summary": f"LLVM {version[1]}, with which Weft compiles its fastest code",
        "License-Expression": "Apache-2.0 WITH LLVM-exception",
    }
    files: Files = {f"{NAME}/bin/llvm/{library.name}": library}
    information: Files = {f"licenses/{file.name}": file for file in licence_files}
    return write(out, Needs.of(library), fields, files, information)
