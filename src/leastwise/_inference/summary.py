"""The summary of a least-squares fit."""

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc, stdtr, stdtrit

from .._backends import Floats, get_backend
from .._data import feature_names
from .._digest import column_norms
from .covariance import Covariances
from .estimate import Estimate
from .tables import as_html, as_text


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
    covariance : ndarray
        Of the coefficients.
    cov : str
        Which covariance that is.
    n_groups : tuple of int
        The clusters in each grouping.
    n_rows, df_model, df_resid : int
    df_tests : int
        Of t, and of F's denominator: `df_resid` or, if clustered, the fewest groups minus 1.
    r2, adj_r2, f, f_p : float
        F tests, by `cov`, that all coefficients but the intercept are 0.
    centred : bool
        False without an intercept. R², F and `vif` are then about 0, not about the means.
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
    covariance: Floats
    cov: str
    n_groups: tuple[int, ...]
    n_rows: int
    df_model: int
    df_resid: int
    df_tests: int
    r2: float
    adj_r2: float
    f: float
    f_p: float
    centred: bool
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


def summarise_fit(estimate: Estimate, covariances: Covariances, level: float) -> list[Summary]:
    """One for each target."""
    with np.errstate(all="ignore"):
        return [_of_target(estimate, covariances, level, j) for j in range(len(estimate.rmse))]


def quantile(df: int, level: float) -> float:
    """Of Student's t, for a two-sided interval."""
    return -float(stdtrit(df, (1 - level) / 2))


def _of_target(estimate: Estimate, covariances: Covariances, level: float, target: int) -> Summary:
    digest, centred, layout = estimate.digest, estimate.fit_intercept, estimate.digest.layout
    names = feature_names(layout.columns) or [f"x{j}" for j in range(layout.n_features)]
    coef, identified, vif = estimate.coef[:, target], estimate.identified, estimate.inflation
    if centred:
        names, coef = ["intercept", *names], np.r_[estimate.intercept[target], coef]
        identified = np.r_[estimate.intercept_is_identified(get_backend("numpy")), identified]
        vif = np.r_[np.nan, vif]

    # Rows of norm 1 keep the squares within float64, whatever the units are.
    rmse, matrix, df = estimate.rmse[target], covariances.matrices[target], covariances.df
    sizes = column_norms((rows := estimate.to_parameters()).T)
    rows, sizes = rows / np.where(sizes > 0, sizes, 1)[:, None], np.where(identified, sizes, np.nan)
    scaled, sizes = rows @ matrix @ rows.T, sizes * rmse
    stderr = sizes * np.sqrt(np.diagonal(scaled))
    t, half_width = coef / stderr, quantile(df, level) * stderr

    slopes, n_rows = estimate.slopes[:, target], digest.n_rows
    explained, unexplained = slopes @ slopes, np.float64(rmse > 0)
    r2 = explained / (explained + unexplained)
    f = _wald(slopes, matrix[int(centred) :, int(centred) :]) / unexplained
    log_variance = 2 * np.log(rmse) + np.log(digest.weight / n_rows)
    log_likelihood = (digest.log_weight - n_rows * (np.log(2 * np.pi) + log_variance + 1)) / 2
    return Summary(
        names=names,
        coef=coef.copy(),
        stderr=stderr,
        t=t,
        p=2 * stdtr(df, -np.abs(t)),
        conf_int=np.column_stack([coef - half_width, coef + half_width]),
        vif=vif.copy(),
        identified=identified.copy(),
        covariance=scaled * sizes * sizes[:, None],
        cov=covariances.kind,
        n_groups=covariances.n_groups,
        n_rows=n_rows,
        df_model=len(slopes),
        df_resid=estimate.df_resid,
        df_tests=df,
        r2=float(r2),
        adj_r2=float(1 - (1 - r2) * (n_rows - centred) / estimate.df_resid),
        f=float(f),
        f_p=float(fdtrc(len(slopes), df, f)),
        centred=centred,
        residual_sd=float(rmse * np.sqrt(digest.weight / estimate.df_resid)),
        log_likelihood=float(log_likelihood),
        aic=float(2 * estimate.rank - 2 * log_likelihood),
        bic=float(np.log(n_rows) * estimate.rank - 2 * log_likelihood),
        level=level,
        target=_target_name(estimate, target),
    )


def _wald(slopes: Floats, covariance: Floats) -> np.float64:
    """F, or NaN if the covariance is singular, as it is with fewer groups than coefficients."""
    values, vectors = np.linalg.eigh(covariance)
    if not len(values) or not values[0] > 1e-12 * values[-1]:
        return np.float64(np.nan)
    return np.float64(np.mean((slopes @ vectors) ** 2 / values))


def _target_name(estimate: Estimate, target: int) -> str | None:
    layout = estimate.digest.layout
    if layout.n_targets == 1:
        return None
    return layout.targets[target].name if layout.targets else f"y{target}"
