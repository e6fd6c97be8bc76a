"""From an estimate and a covariance to a summary for each target."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from .._backends import Array, Flags, Floats, get_backend
from .._data import Source, UserData
from .._digest import column_norms
from .._reports import Roots, Summary, wald
from .clusters import Clustered
from .covariances import Classical, Covariance, Freedom, Variance, unit_rows
from .estimate import Estimate
from .robust import POWERS, Robust
from .serial import DriscollKraay, NeweyWest

_NAMES = ("classical", *POWERS, "cluster", "HAC")


class Request(NamedTuple):
    """What the user asked a summary for."""

    cov: str
    lags: int | None
    level: float
    group_names: tuple[str, ...]
    names: list[str]
    """Of every feature of the digest."""
    predictors: Sequence[Callable[[UserData], Array]]
    """For each target."""


def summarise_fit(estimate: Estimate, source: Source | None, request: Request) -> list[Summary]:
    variances = _covariance(estimate, source, request).variances(source)
    with np.errstate(all="ignore"):
        shared = _Shared.of(estimate)
        return [_of_target(estimate, shared, request, it, j) for j, it in enumerate(variances)]


def quantile(df: int, level: float) -> float:
    """Of Student's t, for a two-sided interval."""
    return -float(stdtrit(df, (1 - level) / 2))


def _covariance(estimate: Estimate, source: Source | None, request: Request) -> Covariance[Array]:
    name, panel, n_parameters = request.cov, estimate.panel, estimate.n_parameters
    if not isinstance(name, str) or name not in _NAMES:
        raise ValueError(f"cov must be one of {', '.join(map(repr, _NAMES))}, not {name!r}.")
    if request.lags is not None and name != "HAC":
        raise ValueError("lags is used only with cov='HAC'.")
    is_grouped = name == "cluster" or (name == "HAC" and source is not None and source.has_groups)
    if panel is not None and source is not None and name == "cluster":
        n_parameters += panel.n_parameters_outside(source) - panel.n_parameters
    freedom = Freedom(estimate.digest.n_rows, n_parameters)
    if name == "HAC":
        return (DriscollKraay if is_grouped else NeweyWest)(estimate, freedom, request.lags)
    if name in POWERS:
        return Robust(estimate, freedom, name)
    return Clustered(estimate, freedom) if is_grouped else Classical(estimate, freedom)


class _Shared(NamedTuple):
    """What is the same for every target. Effects leave no intercept to report."""

    reported: slice
    """Of the intercept, if any, and the coefficients."""
    identified: Flags
    rows: Floats
    """`Coordinates.to_parameters`, with rows of norm 1 so that no square overflows."""
    sizes: Floats
    """The norms that they had."""
    tested: Floats
    slopes: Floats

    @classmethod
    def of(cls, estimate: Estimate) -> "_Shared":
        coordinates, reported = estimate.coordinates, slice(int(estimate.panel is not None), None)
        rows = coordinates.to_parameters()[reported]
        identified = coordinates.identified(get_backend("numpy"))[reported]
        return cls(
            reported,
            identified,
            unit_rows(rows),
            column_norms(rows.T),
            *estimate.tested_directions(),
        )


def _of_target(
    estimate: Estimate, shared: _Shared, request: Request, variance: Variance, target: int
) -> Summary:
    coordinates, df, unit = estimate.coordinates, variance.df, estimate.unit[target]
    shown, panel = np.flatnonzero(coordinates.is_shown), estimate.panel
    names, coef = [request.names[j] for j in shown], estimate.coef[shown, target]
    vif = coordinates.inflation[shown]
    if has_intercept := coordinates.fit_intercept and panel is None:
        names, coef = ["intercept", *names], np.concat([[estimate.intercept[target]], coef])
        vif = np.concat([[np.nan], vif])

    root = variance.root @ shared.rows.T
    scaled = root.T @ root
    reasons = np.full(len(coef), "", object)
    reasons[scaled.diagonal() <= variance.least] = "rounding"
    if variance.is_blind is not None:
        reasons[variance.is_blind[shared.reported]] = (
            "one cluster" if variance.n_groups else "one row"
        )
    if estimate.is_exact[target]:
        reasons[:] = "exact fit"
    reasons[~shared.identified] = "not identified"
    sizes = np.where(reasons == "", shared.sizes * unit, np.nan)
    stderr = sizes * np.sqrt(scaled.diagonal())
    t, half_width = coef / stderr, quantile(df, request.level) * stderr

    slopes = shared.slopes[:, target]
    can_test = set(reasons[int(has_intercept) :]) <= {"", "not identified"}
    f = wald(slopes, variance.root @ shared.tested, variance.least) if can_test else np.nan
    return Summary(
        names=names,
        coef=coef,
        stderr=stderr,
        t=t,
        p=2 * stdtr(df, -np.abs(t)),
        conf_int=np.column_stack([coef - half_width, coef + half_width]),
        vif=vif,
        identified=shared.identified.copy(),
        no_stderr=reasons.tolist(),
        covariance=scaled * sizes * sizes[:, None],
        cov=request.cov,
        n_groups=variance.n_groups,
        group_names=request.group_names,
        lags=variance.lags,
        repaired=variance.repaired,
        n_rows=estimate.digest.n_rows,
        n_dropped=estimate.digest.n_dropped,
        references=estimate.encoding.reference_names,
        df_model=len(slopes),
        df_resid=estimate.df_resid,
        df_tests=df,
        f=f,
        f_p=float(fdtrc(len(slopes), df, f)),
        has_intercept=has_intercept,
        level=request.level,
        target=_target_name(estimate, target),
        effects={}
        if panel is None
        else dict(zip(map(str, panel.names), panel.n_levels, strict=True)),
        n_singletons=0 if panel is None else panel.n_singletons,
        **_goodness(estimate, shared, target),
        **_of_instruments(estimate, request.names, target),
        _roots=Roots(variance.root, shared.rows * (shared.sizes * unit)[:, None], variance.least),
        _predict=request.predictors[target],
    )


def _goodness(estimate: Estimate, shared: _Shared, target: int) -> dict[str, UserData]:
    digest, rmse, n_rows = estimate.digest, estimate.rmse[target], estimate.digest.n_rows
    centred = shared.tested.shape[1] < estimate.coordinates.rank
    explained = shared.slopes[:, target] @ shared.slopes[:, target]
    r2, r2_within = explained / (explained + (rmse / estimate.unit[target]) ** 2), np.nan
    if estimate.stages is not None:  # its residuals are not at right angles to its fit
        r2 = 1 - (rmse / np.hypot(digest.y_sd, digest.y_mean * (not centred))[target]) ** 2
    if estimate.panel is not None:
        r2, r2_within = 1 - (rmse / estimate.panel.y_sd[target]) ** 2, r2
    log_variance = 2 * np.log(rmse) + np.log(digest.weight / n_rows)
    log_likelihood = (digest.log_weight - n_rows * (np.log(2 * np.pi) + log_variance + 1)) / 2
    log_likelihood = np.nan if estimate.stages is not None else log_likelihood
    return {
        "centred": centred,
        "r2": float(r2),
        "r2_within": float(r2_within),
        "adj_r2": float(1 - (1 - r2) * (n_rows - centred) / estimate.df_resid),
        "residual_sd": float(rmse * np.sqrt(digest.weight / estimate.df_resid)),
        "log_likelihood": float(log_likelihood),
        "aic": float(2 * estimate.n_parameters - 2 * log_likelihood),
        "bic": float(np.log(n_rows) * estimate.n_parameters - 2 * log_likelihood),
    }


def _of_instruments(estimate: Estimate, names: list[str], target: int) -> dict[str, UserData]:
    if (stages := estimate.stages) is None:
        return {"instruments": [], "first_stage_f": {}, "sargan": np.nan, "sargan_p": np.nan}
    f = stages.first_stage_f(estimate.df_resid + stages.second.rank - stages.first.rank)
    sargan, p = stages.sargan(estimate.coef, estimate.rmse)
    return {
        "instruments": [names[j] for j in np.flatnonzero(stages.roles.is_instrument)],
        "first_stage_f": {names[j]: float(it) for j, it in zip(stages.endogenous, f, strict=True)},
        "sargan": float(sargan[target]),
        "sargan_p": float(p[target]),
    }


def _target_name(estimate: Estimate, target: int) -> str | None:
    layout = estimate.digest.layout
    if layout.n_targets == 1:
        return layout.target_name
    return layout.targets[target].name if layout.targets else f"y{target}"
