"""Weighted minimax approximation by polynomials and by ratios of polynomials.

This is the exchange algorithm of Remez on a fixed grid: make the error alternate with equal size on
a few reference points, move those to the peaks of the error, and repeat until they stay.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from mpmath import mp, mpf

mp.prec = 192

Function = Callable[[mpf], mpf]

GRID_POINTS = 400
# How many coefficients are rounded one by one, each before those of higher order are fitted again.
ROUNDED_IN_TURN = 3


@dataclass(frozen=True)
class Sample:
    x: mpf
    value: mpf
    weight: mpf


@dataclass(frozen=True)
class Ratio:
    """Coefficients from the constant term up. A polynomial has the denominator `[1]`."""

    numerator: list[mpf]
    denominator: list[mpf]

    def error(self, at: Sample) -> mpf:
        value = horner(self.numerator, at.x) / horner(self.denominator, at.x)
        return (value - at.value) * at.weight


def horner(coefficients: Sequence[mpf], x: mpf) -> mpf:
    return mp.polyval(coefficients[::-1], x)


def rounded(value: mpf, bits: int, direction: str = "n") -> mpf:
    return mp.fadd(value, 0, prec=bits, rounding=direction)


def sample(function: Function, weight: Function, low: mpf, high: mpf, crowd: int) -> list[Sample]:
    """Chebyshev nodes, which avoid both ends and the middle. `crowd` above 1 favours `low`."""
    steps = ((1 - mp.cospi(mpf(2 * i + 1) / (2 * GRID_POINTS))) / 2 for i in range(GRID_POINTS))
    nodes = (low + (high - low) * step / (crowd - (crowd - 1) * step) for step in steps)
    return [Sample(x, function(x), abs(weight(x))) for x in nodes]


def level(reference: list[Sample], terms: int, divisor_terms: int) -> Ratio:
    """The ratio whose weighted error alternates with one size on `reference`."""
    denominator = [mpf(1)]
    # The size multiplies the denominator, so a true ratio needs a few rounds to settle.
    for _ in range(1 if divisor_terms == 1 else 4):
        rows = [
            [at.x**k for k in range(terms)]
            + [-at.value * at.x**k for k in range(1, divisor_terms)]
            + [(-1) ** i * horner(denominator, at.x) / at.weight]
            for i, at in enumerate(reference)
        ]
        with mp.workprec(2 * mp.prec):
            solution = list(mp.lu_solve(rows, [at.value for at in reference]))
        denominator = [mpf(1), *solution[terms:-1]]
    return Ratio(solution[:terms], denominator)


def peaks(errors: list[mpf], count: int, least: mpf) -> list[int]:
    """The places of `count` errors of alternating sign, none smaller than `least`."""

    def size(index: int) -> mpf:
        return abs(errors[index])

    large = (index for index in range(len(errors)) if size(index) >= least)
    runs = groupby(large, key=lambda index: errors[index] > 0)
    found = [max(run, key=size) for _, run in runs]
    if len(found) < count:
        raise ArithmeticError("the error does not alternate")
    while len(found) > count:
        found.pop(0 if size(found[0]) < size(found[-1]) else -1)
    return found


def remez(grid: list[Sample], terms: int, divisor_terms: int) -> Ratio:
    count = terms + divisor_terms
    places = [(4 * i + 1) * len(grid) // (4 * count) for i in range(count)]
    for _ in range(40):
        ratio = level([grid[i] for i in places], terms, divisor_terms)
        errors = [ratio.error(at) for at in grid]
        places = peaks(errors, count, min(abs(errors[i]) for i in places))
        if max(map(abs, errors)) < 1.02 * min(abs(errors[i]) for i in places):
            return ratio
    raise ArithmeticError("the exchange does not converge")


def fit(grid: list[Sample], terms: int, divisor_terms: int, bits: int) -> Ratio:
    """A close approximation whose coefficients have `bits` significant bits."""
    fixed: list[mpf] = []
    ratio = remez(grid, terms, divisor_terms)
    # Where the interval spans zero, the error left by a fixed term need not alternate.
    if divisor_terms == 1 and grid[0].x > 0:
        for _ in range(min(ROUNDED_IN_TURN, terms - 1)):
            first = rounded(ratio.numerator[0], bits)
            fixed.append(first)
            grid = [Sample(at.x, (at.value - first) / at.x, at.weight * at.x) for at in grid]
            ratio = remez(grid, terms - len(fixed), 1)
    return Ratio(
        [*fixed, *(rounded(c, bits) for c in ratio.numerator)],
        [rounded(c, bits) for c in ratio.denominator],
    )
