"""What goes into every package, and what it needs from the system."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
NAME = "weftcl"
AUTHORS = "The Weft developers"
SUMMARY = "Weft, a fast OpenCL implementation for CPUs and NVIDIA GPUs"
LIBRARY = "libweftcl.so"
# By the `e_machine` of an ELF file.
PROCESSORS = {62: "x86_64", 183: "aarch64"}

# The files of a package, by their paths in it: a file to copy, or a text.
Files = dict[str, Path | str]


class Refusal(Exception):
    """A sentence for the person who is packaging."""


def output(*command: str | Path) -> str:
    environment = {**os.environ, "LC_ALL": "C"}
    return subprocess.check_output(command, cwd=ROOT, env=environment, encoding="utf-8")


def content(source: Path | str) -> bytes:
    return source.read_bytes() if isinstance(source, Path) else source.encode()


def mode(data: bytes) -> int:
    return 0o755 if data.startswith(b"\x7fELF") else 0o644


@cache
def crates() -> dict[str, Any]:
    """What Cargo knows of each crate, by its name and version as `cargo tree` writes them."""
    text = output("cargo", "metadata", "--format-version=1", "--filter-platform=host-tuple")
    return {f"{each['name']} v{each['version']}": each for each in json.loads(text)["packages"]}


def own(field: str) -> str:
    return next(crate[field] for crate in crates().values() if crate["name"] == NAME)


def release_build() -> Path:
    messages = output("cargo", "build", "--release", "--message-format=json-render-diagnostics")
    programs = (json.loads(line).get("executable") for line in messages.splitlines())
    return Path(next(filter(None, programs)))


@cache
def licences() -> str:
    """Weft's licences, and then those of the crates that are linked into it. Each text comes once."""
    tree = output("cargo", "tree", "-p", NAME, "--edges=normal,no-proc-macro", "--prefix=none")
    users: dict[str, list[str]] = {}
    for name in sorted({" ".join(line.split()[:2]) for line in tree.splitlines()}):
        crate = crates()[name]
        if crate["source"] is not None:
            files = sorted(Path(crate["manifest_path"]).parent.glob("LICENSE*"))
            for text in [file.read_text("utf-8") for file in files] or [crate["license"]]:
                users.setdefault(text.strip(), []).append(name)
    parts = [f"Copyright {AUTHORS}. Licence: {own('license')}."]
    parts += [file.read_text("utf-8").strip() for file in sorted(ROOT.glob("LICENSE-*"))]
    for text, names in users.items():
        parts.append(f"Weft contains {', '.join(names)}, under:\n\n{text}")
    return f"\n\n{'=' * 80}\n\n".join(parts) + "\n"


@dataclass
class Needs:
    """What some executables and shared libraries ask of a system."""

    processor: str
    libraries: set[str]
    # The minor version of the oldest glibc that serves.
    glibc: int

    @staticmethod
    def of(*files: Path) -> "Needs":
        with files[0].open("rb") as file:
            header = file.read(20)
        processor = PROCESSORS.get(int.from_bytes(header[18:], "little"))
        if not header.startswith(b"\x7fELF") or processor is None:
            raise Refusal(f"{files[0]} is not machine code for x86-64 or AArch64")
        text = output("readelf", "--dynamic", "--version-info", *map(Path.resolve, files))
        libraries = set(re.findall(r"\(NEEDED\).*\[(.*)\]", text))
        versions = re.findall(r"Name: GLIBC_2\.(\d+)", text)
        # Wheels have no usual tag for anything older.
        return Needs(processor, libraries, max([17, *map(int, versions)]))


@dataclass
class Build:
    """The command, and the driver library that was inside it."""

    program: Path
    library: Path
    version: str
    needs: Needs

    @staticmethod
    def unpack(weft: Path, scratch: Path) -> "Build":
        output(weft, "install", "--prefix", scratch)
        program, library = (scratch / "lib/weft" / name for name in ("weft", LIBRARY))
        version = output(weft, "--version").split()[1]
        return Build(program, library, version, Needs.of(weft, library))
