"""The summary of a least-squares fit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc, stdtr, stdtrit

from .._backends import Floats, get_backend
from .._data import Source
from .._digest import column_norms
from .clusters import Clustered
from .covariances import Classical, Covariance, Freedom, Variance, unit_rows
from .estimate import Estimate
from .robust import POWERS, Robust
from .tables import as_html, as_text

_COVARIANCES: dict[str, Callable[[Estimate, Freedom], Covariance[Any]]] = {
    "classical": Classical,
    **{name: partial(Robust, name=name) for name in POWERS},
    "cluster": Clustered,
}


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """What `LinearRegression.summary` returns. It prints as a table.

    Attributes
    ----------
    names : list of str
        "intercept" first, if there is one. The arrays are in this order.
    coef, stderr, t, p : ndarray
    conf_int : ndarray of shape (len(names), 2)
        The lower and upper ends, at `level`.
    vif : ndarray
        Variance inflation factors. The intercept's is NaN.
    identified : ndarray of bool
        False where collinearity leaves a coefficient open. Its `stderr` is then NaN.
    no_stderr : list of str
        Why each `stderr` is NaN, or "": "not identified", "exact fit", "one row", "one cluster"
        or "rounding".
    covariance : ndarray
        Of the coefficients.
    cov : str
        Which covariance that is.
    n_groups : tuple of int
        The clusters in each grouping.
    repaired : bool
        Whether a two-way covariance had negative eigenvalues, which were raised to 0.
    n_rows, df_model, df_resid : int
    n_dropped : int
        Rows that were left out for a missing value.
    references : list of str
        The level of each category that the others are compared with, such as "town=Bath".
    df_tests : int
        Of t, and of F's denominator: `df_resid` or, if clustered, the fewest groups minus 1.
    r2, adj_r2, f, f_p : float
        F tests, by `cov`, that all coefficients but the intercept are 0.
    centred : bool
        Whether the model spans a constant. If not, R² and F are about 0, not about the means.
    has_intercept : bool
        If not, `vif` is about 0.
    residual_sd, log_likelihood, aic, bic, level : float
    target : str or None
        Which target this is about, if there are several.
    """

    names: list[str]
    coef: Floats
    stderr: Floats
    t: Floats
    p: Floats
    conf_int: Floats
    vif: Floats
    identified: NDArray[np.bool]
    no_stderr: list[str]
    covariance: Floats
    cov: str
    n_groups: tuple[int, ...]
    repaired: bool
    n_rows: int
    n_dropped: int
    references: list[str]
    df_model: int
    df_resid: int
    df_tests: int
    r2: float
    adj_r2: float
    f: float
    f_p: float
    centred: bool
    has_intercept: bool
    residual_sd: float
    log_likelihood: float
    aic: float
    bic: float
    level: float
    target: str | None

    def to_frame(self, library: Any = "pandas") -> Any:
        """A row for each coefficient, in "pandas" (indexed by name), "polars" or "pyarrow"."""
        columns = {name: getattr(self, name) for name in ("coef", "stderr", "t", "p")}
        columns |= {"lower": self.conf_int[:, 0], "upper": self.conf_int[:, 1], "vif": self.vif}
        frame = nw.from_dict({"name": self.names} | columns, backend=library)
        return nw.maybe_set_index(frame, "name").to_native()

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)


def summarise_fit(
    estimate: Estimate, cov: str, source: Source | None, level: float
) -> list[Summary]:
    """One for each target."""
    freedom = Freedom(estimate.digest.n_rows, estimate.coordinates.rank)
    variances = covariance_named(cov, estimate, freedom).variances(source)
    with np.errstate(all="ignore"):
        shared = _Shared.of(estimate)
        return [_of_target(estimate, shared, cov, it, level, j) for j, it in enumerate(variances)]


def covariance_named(name: str, estimate: Estimate, freedom: Freedom) -> Covariance[Any]:
    if not isinstance(name, str) or name not in _COVARIANCES:
        raise ValueError(f"cov must be one of {', '.join(map(repr, _COVARIANCES))}, not {name!r}.")
    return _COVARIANCES[name](estimate, freedom)


def quantile(df: int, level: float) -> float:
    """Of Student's t, for a two-sided interval."""
    return -float(stdtrit(df, (1 - level) / 2))


class _Shared(NamedTuple):
    """What is the same for every target."""

    names: list[str]
    identified: NDArray[np.bool]
    rows: Floats
    """`Coordinates.to_parameters`, with rows of norm 1 so that no square overflows."""
    sizes: Floats
    """The norms that they had."""
    tested: Floats
    slopes: Floats

    @classmethod
    def of(cls, estimate: Estimate) -> "_Shared":
        coordinates, layout = estimate.coordinates, estimate.digest.layout
        names = estimate.encoding.names or [f"x{j}" for j in range(layout.n_features)]
        rows = coordinates.to_parameters()
        return cls(
            ["intercept"] * coordinates.fit_intercept + names,
            coordinates.identified(get_backend("numpy")),
            unit_rows(rows),
            column_norms(rows.T),
            *estimate.tested_directions(),
        )


def _of_target(
    estimate: Estimate, shared: _Shared, cov: str, variance: Variance, level: float, target: int
) -> Summary:
    digest, coordinates, df = estimate.digest, estimate.coordinates, variance.df
    rmse, unit, n_rows = estimate.rmse[target], estimate.unit[target], digest.n_rows
    coef = estimate.coef[coordinates.is_shown, target]
    vif = coordinates.inflation[coordinates.is_shown]
    if has_intercept := coordinates.fit_intercept:
        coef = np.concat([[estimate.intercept[target]], coef])
        vif = np.concat([[np.nan], vif])

    root = variance.root @ shared.rows.T
    scaled = root.T @ root
    reasons = np.full(len(coef), "", object)
    reasons[scaled.diagonal() <= variance.least] = "rounding"
    if variance.is_blind is not None:
        reasons[variance.is_blind] = "one cluster" if variance.n_groups else "one row"
    if estimate.is_exact[target]:
        reasons[:] = "exact fit"
    reasons[~shared.identified] = "not identified"
    sizes = np.where(reasons == "", shared.sizes * unit, np.nan)
    stderr = sizes * np.sqrt(scaled.diagonal())
    t, half_width = coef / stderr, quantile(df, level) * stderr

    slopes = shared.slopes[:, target]
    centred = shared.tested.shape[1] < coordinates.rank
    explained = slopes @ slopes
    r2 = explained / (explained + (rmse / unit) ** 2)
    can_test = set(reasons[int(has_intercept) :]) <= {"", "not identified"}
    f = wald(slopes, variance.root @ shared.tested, variance.least) if can_test else np.nan
    log_variance = 2 * np.log(rmse) + np.log(digest.weight / n_rows)
    log_likelihood = (digest.log_weight - n_rows * (np.log(2 * np.pi) + log_variance + 1)) / 2
    return Summary(
        names=list(shared.names),
        coef=coef,
        stderr=stderr,
        t=t,
        p=2 * stdtr(df, -np.abs(t)),
        conf_int=np.column_stack([coef - half_width, coef + half_width]),
        vif=vif,
        identified=shared.identified.copy(),
        no_stderr=reasons.tolist(),
        covariance=scaled * sizes * sizes[:, None],
        cov=cov,
        n_groups=variance.n_groups,
        repaired=variance.repaired,
        n_rows=n_rows,
        n_dropped=digest.n_dropped,
        references=estimate.encoding.reference_names,
        df_model=len(slopes),
        df_resid=estimate.df_resid,
        df_tests=df,
        r2=float(r2),
        adj_r2=float(1 - (1 - r2) * (n_rows - centred) / estimate.df_resid),
        f=f,
        f_p=float(fdtrc(len(slopes), df, f)),
        centred=centred,
        has_intercept=has_intercept,
        residual_sd=float(rmse * np.sqrt(digest.weight / estimate.df_resid)),
        log_likelihood=float(log_likelihood),
        aic=float(2 * coordinates.rank - 2 * log_likelihood),
        bic=float(np.log(n_rows) * coordinates.rank - 2 * log_likelihood),
        level=level,
        target=_target_name(estimate, target),
    )


def wald(values: Floats, root: Floats, least: float) -> float:
    """F, for a covariance `rootᵀ · root`. NaN if that is singular, as with too few clusters."""
    if not len(values):
        return np.nan
    _, deviations, directions = np.linalg.svd(root, full_matrices=False)
    if not deviations[-1] ** 2 > least:
        return np.nan
    return float(np.mean((directions @ values / deviations) ** 2))


def _target_name(estimate: Estimate, target: int) -> str | None:
    layout = estimate.digest.layout
    if layout.n_targets == 1:
        return None
    return layout.targets[target].name if layout.targets else f"y{target}"
