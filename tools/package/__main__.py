"""Builds Weft's packages, and prints their paths. See docs/install.md."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import deb
import wheels
from contents import ROOT, Build, Refusal, release_build

KINDS = ("deb", "wheel", "llvm-wheel")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 tools/package", description=__doc__)
    add = parser.add_argument
    add("kinds", nargs="+", choices=KINDS, help="the packages to build")
    add("--out", type=Path, metavar="DIR", help="where they go (default: target/dist)")
    add("--weft", type=Path, metavar="FILE", help="package this executable, and build none")
    add("--llvm", type=Path, metavar="FILE", help="the libLLVM to carry (default: Rust's)")
    add("--llvm-licence", type=Path, metavar="FILE", help="the licence of that libLLVM")
    arguments = parser.parse_args()
    if (arguments.llvm is None) != (arguments.llvm_licence is None):
        parser.error("--llvm and --llvm-licence go together")
    return arguments


def package(arguments: argparse.Namespace, scratch: Path) -> None:
    out = arguments.out or ROOT / "target/dist"
    out.mkdir(parents=True, exist_ok=True)
    makers = {"deb": deb.build, "wheel": wheels.build_driver}
    if wanted := [make for kind, make in makers.items() if kind in arguments.kinds]:
        build = Build.unpack((arguments.weft or release_build()).resolve(), scratch)
        for make in wanted:
            print(make(build, out))
    if "llvm-wheel" in arguments.kinds:
        named = arguments.llvm and (arguments.llvm, [arguments.llvm_licence])
        library, licences = named or wheels.toolchain_llvm()
        print(wheels.build_llvm(library, licences, out))


def main() -> None:
    arguments = parse_arguments()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            package(arguments, Path(scratch))
    except (Refusal, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"package: {error}")


main()
