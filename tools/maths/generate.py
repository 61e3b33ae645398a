#!/usr/bin/env python3
"""Fills in the coefficients, constants and tables of the maths library. Needs mpmath.

The library marks each generated block, and `recipes.py` says what the names mean:

    //< p = exp_f32(r)        a polynomial in r; `p, q =` for a numerator and a denominator
    //< hi, lo = ln2_f64      a constant, in as many parts as there are names
    //< two_over_pi_bits      the elements of a table
    //>                       the end of the block
"""

import argparse
import re
import sys
import textwrap
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from minimax import Ratio, fit, rounded, sample
from mpmath import mpf
from recipes import FITS, SPLITS, TABLES

LIBRARY = Path(__file__).resolve().parents[2] / "crates/builtins/library/maths"
BLOCK = re.compile(r"^( *)//< ([^\n]*)\n.*?^ *//>[^\n]*$", re.MULTILINE | re.DOTALL)
REQUEST = re.compile(r"(?P<names>[\w, ]+) = (?P<recipe>\w+)_(?P<type>f32|f64)(\((?P<x>\w+)\))?")
# A polynomial with this many terms goes in pairs: one more product, about half the latency.
PAIRWISE_FROM = 6


@dataclass(frozen=True)
class Type:
    name: str
    suffix: str
    bits: int
    # Its place in a recipe's pairs.
    index: int

    def literal(self, value: mpf) -> str:
        return re.sub(r"\.?0*p\+?", "p", float(value).hex()) + self.suffix


TYPES = {"f32": Type("float", "f", 24, 0), "f64": Type("double", "", 53, 1)}


@cache
def approximate(name: str, ty: Type) -> tuple[Ratio, float]:
    """The approximation, and its worst error in units of 2^-bits."""
    recipe = FITS[name]
    grid = sample(recipe.function, recipe.weight, recipe.low, recipe.high, recipe.crowd)
    ratio = fit(grid, recipe.terms[ty.index], recipe.divisor_terms[ty.index], ty.bits)
    return ratio, float(max(abs(ratio.error(at)) for at in grid) * 2**ty.bits)


def chain(name: str, x: str, coefficients: list[mpf], ty: Type) -> list[str]:
    top, second, *rest = (ty.literal(c) for c in reversed(coefficients))
    first = f"{ty.name} {name} = fma({top}, {x}, {second});"
    return [first, *(f"{name} = fma({name}, {x}, {c});" for c in rest)]


def pairwise(name: str, x: str, coefficients: list[mpf], ty: Type) -> list[str]:
    """A chain in the square of `x`, whose coefficients are pairs that need not wait for it."""
    literals = [ty.literal(c) for c in coefficients]
    pairs = (literals[i : i + 2] for i in range(0, len(literals), 2))
    *rest, top = (f"fma({p[1]}, {x}, {p[0]})" if len(p) == 2 else p[0] for p in pairs)
    steps = (f"{name} = fma({name}, {x} * {x}, {pair});" for pair in reversed(rest))
    return [f"{ty.name} {name} = {top};", *steps]


def polynomial(name: str, x: str, coefficients: list[mpf], ty: Type, tail: bool) -> list[str]:
    if len(coefficients) < PAIRWISE_FROM:
        return chain(name, x, coefficients, ty)
    if tail:
        return pairwise(name, x, coefficients, ty)
    # The constant term comes last, so that only one rounding is of the result's size.
    last = f"{name} = fma({name}, {x}, {ty.literal(coefficients[0])});"
    return [*pairwise(name, x, coefficients[1:], ty), last]


def split(names: list[str], recipe: str, ty: Type) -> list[str]:
    constant = SPLITS[recipe]
    rest, spare, parts = constant.value, constant.spare[ty.index], []
    for name in names:
        part = rounded(rest, ty.bits - spare, constant.direction)
        parts.append(f"{name} = {ty.literal(part)}")
        rest, spare = rest - part, 0
    return [f"const {ty.name} {', '.join(parts)};"]


def expand(request: str) -> list[str]:
    """The lines of a block, with the one that ends it."""
    if request in TABLES:
        return [*textwrap.wrap(", ".join(TABLES[request]()) + ",", 96), "//>"]
    parsed = REQUEST.fullmatch(request)
    if not parsed:
        sys.exit(f"cannot read the request `{request}`")
    names, ty, x = parsed["names"].split(", "), TYPES[parsed["type"]], parsed["x"]
    if not x:
        return [*split(names, parsed["recipe"], ty), "//>"]
    ratio, error = approximate(parsed["recipe"], ty)
    if len(names) == 1:
        lines = polynomial(names[0], x, ratio.numerator, ty, FITS[parsed["recipe"]].tail)
    else:
        lines = chain(names[0], x, ratio.numerator, ty) + chain(names[1], x, ratio.denominator, ty)
    return [*lines, f"//> error {error:.2g} * 2^-{ty.bits}"]


def regenerate(block: re.Match[str]) -> str:
    indent, request = block.groups()
    return "\n".join(indent + line for line in [f"//< {request}", *expand(request)])


def main() -> int:
    parser = argparse.ArgumentParser(description="Regenerate the maths library's constants.")
    parser.add_argument("files", nargs="*", type=Path, help="default: the whole library")
    parser.add_argument("--check", action="store_true", help="change nothing; fail if out of date")
    args = parser.parse_args()

    stale = False
    for path in args.files or sorted(LIBRARY.glob("*.cl")):
        old = path.read_text()
        new = BLOCK.sub(regenerate, old)
        if new != old and args.check:
            print(f"{path} is out of date", file=sys.stderr)
            stale = True
        elif new != old:
            path.write_text(new)
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
