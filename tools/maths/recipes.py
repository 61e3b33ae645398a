"""What each generated block of the maths library approximates or holds.

A recipe's name, with `_f32` or `_f64` after it, is what the library's `//<` lines ask for.
"""

from collections.abc import Callable
from dataclasses import dataclass

from minimax import Function, rounded
from mpmath import mp, mpf


@dataclass(frozen=True)
class Fit:
    """An approximation of `function`; `weight` turns its error into the result's relative error."""

    function: Function
    weight: Function
    low: mpf
    high: mpf
    # The number of coefficients for float and for double; 0 where the type has no use for it.
    terms: tuple[int, int]
    divisor_terms: tuple[int, int] = (1, 1)
    # How strongly the samples crowd towards `low`.
    crowd: int = 1
    # Whether this is a small part of the result, so that its own roundings count for little.
    tail: bool = False


@dataclass(frozen=True)
class Split:
    """A constant as a sum of parts, of which the first leaves `spare` bits (float, double) zero."""

    value: mpf
    spare: tuple[int, int] = (0, 0)
    # Rounding down makes every part positive, which keeps the sign of a zero argument.
    direction: str = "n"


def linear(f: Function, low: mpf, high: mpf, terms: tuple[int, int], at_zero: int = 0) -> Fit:
    """f(x) = at_zero + x P(x)"""
    return Fit(lambda x: (f(x) - at_zero) / x, lambda x: x / f(x), low, high, terms)


def quadratic(f: Function, low: mpf, high: mpf, terms: tuple[int, int], at_zero: int = 0) -> Fit:
    """f(x) = at_zero + x + x^2 P(x)"""
    return Fit(
        lambda x: (f(x) - at_zero - x) / x**2, lambda x: x**2 / f(x), low, high, terms, tail=True
    )


def odd(f: Function, high: mpf, terms: tuple[int, int]) -> Fit:
    """f(x) = x + x^3 P(x^2)"""
    return in_square(lambda x: (f(x) - x) / x**3, lambda x: x**3 / f(x), high, terms)


def even(f: Function, high: mpf, terms: tuple[int, int]) -> Fit:
    """f(x) = 1 + x^2 P(x^2)"""
    return in_square(lambda x: (f(x) - 1) / x**2, lambda x: x**2 / f(x), high, terms)


def in_square(f: Function, weight: Function, high: mpf, terms: tuple[int, int]) -> Fit:
    return Fit(
        lambda z: f(mp.sqrt(z)), lambda z: weight(mp.sqrt(z)), mpf(0), high**2, terms, tail=True
    )


def relative(f: Function, high: float, terms: tuple[int, int], divisor: tuple[int, int]) -> Fit:
    """f(x) = P(x) / Q(x), for an f that changes most near zero."""
    return Fit(f, lambda x: 1 / f(x), mpf(0), mpf(high), terms, divisor, crowd=int(high / 2.5))


def erfcx(x: mpf) -> mpf:
    return mp.exp(x * x) * mp.erfc(x)


def stirling_rest(x: mpf) -> mpf:
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


HALF = mpf(0.5)
LN2 = mp.log(2)
# Reductions overshoot a little, because the multiple is chosen with a rounded constant.
EXP_RANGE = LN2 / 2 * 1.0002
EXP10_RANGE = EXP_RANGE / mp.log(10)
TRIG_RANGE = mp.pi / 4 * 1.014
LOG_LOW, LOG_HIGH = mp.sqrt(HALF) - 1, mp.sqrt(2) - 1
ATANH_RANGE = LOG_HIGH / (LOG_HIGH + 2)

FITS = {
    "exp": linear(mp.exp, -EXP_RANGE, EXP_RANGE, (5, 0), at_zero=1),
    "exp_tail": quadratic(mp.exp, -EXP_RANGE, EXP_RANGE, (5, 10), at_zero=1),
    "exp2": linear(lambda x: 2**x, -HALF, HALF, (5, 11), at_zero=1),
    "exp10": linear(lambda x: 10**x, -EXP10_RANGE, EXP10_RANGE, (6, 11), at_zero=1),
    "expm1": quadratic(mp.expm1, -EXP_RANGE, EXP_RANGE, (5, 10)),
    "sinh": odd(mp.sinh, EXP_RANGE, (2, 5)),
    "cosh": even(mp.cosh, EXP_RANGE, (3, 5)),
    "log": quadratic(mp.log1p, LOG_LOW, LOG_HIGH, (8, 0)),
    "log2": linear(lambda x: mp.log1p(x) / LN2, LOG_LOW, LOG_HIGH, (9, 0)),
    "log10": linear(lambda x: mp.log10(1 + x), LOG_LOW, LOG_HIGH, (9, 0)),
    "log1p": quadratic(mp.log1p, -HALF / 2, HALF, (9, 0)),
    # log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2)
    "log_ratio": in_square(
        lambda s: 2 * (mp.atanh(s) - s) / s**3, lambda s: s**2 / 2, ATANH_RANGE, (0, 7)
    ),
    # log((2 + u) / (2 - u)) = u + u^3 P(u^2)
    "wide_log": odd(lambda u: 2 * mp.atanh(u / 2), 2 * ATANH_RANGE, (3, 0)),
    # The same = u + u^3 / 12 + u^5 P(u^2)
    "wide_log_tail": in_square(
        lambda u: (2 * mp.atanh(u / 2) - u - u**3 / 12) / u**5,
        lambda u: u**4,
        2 * ATANH_RANGE,
        (0, 7),
    ),
    "sin": odd(mp.sin, TRIG_RANGE, (3, 6)),
    "cos": even(mp.cos, TRIG_RANGE, (3, 6)),
    # sin(pi x) = x (2 + (1/4 - x^2) P(x^2)), which is exactly one at a half and never more.
    "sinpi": in_square(
        lambda x: (mp.sinpi(x) / x - 2) / (0.25 - x**2),
        lambda x: x * (0.25 - x**2) / mp.sinpi(x),
        HALF,
        (4, 8),
    ),
    # sin(2 pi x) = x P(x^2) and cos(2 pi x) = 1 + x^2 P(x^2), to an absolute error.
    "sin_turn": in_square(lambda x: mp.sinpi(2 * x) / x, lambda x: x, HALF, (6, 0)),
    "cos_turn": in_square(lambda x: (mp.cospi(2 * x) - 1) / x**2, lambda x: x**2, HALF, (6, 0)),
    "asin": odd(mp.asin, HALF, (5, 12)),
    "atan": odd(mp.atan, mpf(1), (8, 19)),
    # erf(x) = x P(x^2) / Q(x^2)
    "erf": relative(lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z), 14.5, (6, 0), (6, 0)),
    # erfc(x) = exp(-x P(x) / Q(x)), to an error that is small beside erf(x)
    "erf_exponent": Fit(
        lambda x: -mp.log(mp.erfc(x)) / x,
        lambda x: x * mp.erfc(x) / mp.erf(x),
        mpf(0),
        mpf(5.7),
        (0, 9),
        (0, 8),
        crowd=2,
    ),
    "erfcx_to_10": relative(erfcx, 10.1, (5, 0), (6, 0)),
    "erfcx_to_27": relative(erfcx, 27.3, (0, 10), (0, 11)),
    "reciprocal_gamma": linear(lambda x: mp.rgamma(1 + x), -HALF, HALF, (8, 15), at_zero=1),
    # What Stirling's formula leaves of log(gamma(1 / t)) = t P(t^2)
    "stirling": in_square(lambda t: stirling_rest(1 / t) / t, lambda t: t, mpf(1) / 8, (2, 6)),
}

SPLITS = {
    "ln2": Split(LN2),
    "short_ln2": Split(LN2, spare=(8, 11)),
    "log10_2": Split(mp.log10(2)),
    "log2_10": Split(1 / mp.log10(2)),
    "half_pi": Split(mp.pi / 2, direction="d"),
    "twelfth": Split(mpf(1) / 12),
    "log_sqrt_2pi": Split(mp.log(2 * mp.pi) / 2),
}


def two_over_pi_by_exponent() -> list[str]:
    """For each 16 float exponents from 2^17 up: 2 / pi in two doubles, less the leading bits whose
    product with any such float is a multiple of four."""
    words = []
    with mp.workprec(400):
        for row in range(9, 16):
            rest = mp.fmod(2 / mp.pi, mp.ldexp(4, 150 - 16 * row))
            high = rounded(rest, 53)
            words += [float(high).hex(), float(rounded(rest - high, 53)).hex()]
    return words


def two_over_pi_bits() -> list[str]:
    """2 / pi in 64-bit words, the first of which holds the (zero) bits before the point."""
    count = 20
    with mp.workprec(64 * count + 64):
        bits = int(mp.ldexp(2 / mp.pi, 64 * (count - 1)))
    return [f"0x{(bits >> 64 * i) % 2**64:016x}UL" for i in reversed(range(count))]


TABLES: dict[str, Callable[[], list[str]]] = {
    table.__name__: table for table in (two_over_pi_by_exponent, two_over_pi_bits)
}
