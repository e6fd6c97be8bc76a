"""Wald tests of linear hypotheses `R·coef = q`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise

import numpy as np
from scipy.special import fdtrc

from .._backends import Floats
from .._data import UserData
from .._digest import column_norms
from .numbers import number, p_equals


@dataclass(frozen=True, repr=False)
class Hypothesis:
    """What `Summary.test` returns.

    Attributes
    ----------
    f, p : float
        NaN if the covariance is too near singular to test all the restrictions together.
    df : tuple of int
        Of F's numerator and denominator.
    """

    f: float
    p: float
    df: tuple[int, int]

    def __repr__(self) -> str:
        outcome = (
            "is not defined" if np.isnan(self.f) else f"= {number(self.f)}, {p_equals(self.p)}"
        )
        return f"F({self.df[0]}, {self.df[1]:,}) {outcome}"


def wald(values: Floats, root: Floats, least: float) -> float:
    """F, for a covariance `rootᵀ · root`. NaN if that is singular, as with too few clusters."""
    if not 0 < len(values) <= len(root):
        return np.nan
    _, deviations, directions = np.linalg.svd(root, full_matrices=False)
    if not deviations[-1] ** 2 > least:
        return np.nan
    return float(np.mean((directions @ values / deviations) ** 2))


def restrictions(hypothesis: UserData, names: Sequence[str]) -> tuple[Floats, Floats]:
    """R and q."""
    from formulaic.errors import FormulaicError
    from formulaic.utils.constraints import LinearConstraints

    if isinstance(hypothesis, list | tuple) and all(isinstance(it, str) for it in hypothesis):
        hypothesis = ", ".join(hypothesis)
    known = [f"_{j}_" for j in range(len(names))]
    if isinstance(hypothesis, str) and names:
        # A name such as town=York is no identifier, so each is replaced with one.
        stand_ins = dict(zip(names, known, strict=True))
        longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        pattern = rf"(?<![\w.])`?({longest_first})`?(?![\w.])"
        hypothesis = _one_by_one(re.sub(pattern, lambda found: stand_ins[found[1]], hypothesis))
    try:
        parsed = LinearConstraints.from_spec(hypothesis, known)
    except KeyError as error:
        raise ValueError(
            f"The model has no coefficient {error}. See the summary's names."
        ) from None
    except (FormulaicError, RuntimeError, SyntaxError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(
            f"Write linear restrictions, such as 'a = 0, b = 2 * c' ({cause})"
        ) from None
    return np.asarray(parsed.constraint_matrix, float), np.asarray(parsed.constraint_values, float)


def _one_by_one(hypothesis: str) -> str:
    """As formulaic needs it: `a = b = 0` as two restrictions, and numbers without exponents."""
    exponent = r"(?<![\w.])(\d+\.?\d*|\.\d+)[eE][-+]?\d{1,3}\b"
    hypothesis = re.sub(exponent, lambda found: f"{Decimal(found[0]):f}", hypothesis)
    chains = (re.split("==?", part) for part in hypothesis.split(","))
    pairs = (pair for sides in chains for pair in pairwise(sides if sides[1:] else [*sides, "0"]))
    return ", ".join(f"({left}) = ({right})" for left, right in pairs)


def wald_test(
    R: Floats, gaps: Floats, root: Floats, rows: Floats, least: float, df: int
) -> Hypothesis:
    """The coefficients are `rows` times coordinates whose covariance is `rootᵀ · root`."""
    directions = (R @ rows).T
    sizes = column_norms(directions)
    if not sizes.all() or np.linalg.matrix_rank(directions / sizes, tol=1e-13) < len(R):
        raise ValueError("Some of the restrictions follow from the others, or contradict them.")
    basis, triangle = np.linalg.qr(directions / sizes)
    f = wald(np.linalg.solve(triangle.T, gaps / sizes), root @ basis, least)
    return Hypothesis(f, float(fdtrc(len(R), df, f)), (len(R), df))
