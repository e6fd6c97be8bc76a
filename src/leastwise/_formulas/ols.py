"""`ols`: from a formula to an estimator and its summary."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from .._data import UserData, as_source
from .._models import LinearRegression, TwoStageLeastSquares, check_level
from .._reports import Summary
from .design import Design
from .terms import parse


def ols(
    formula: str,
    data: UserData,
    *,
    weight: str | None = None,
    cov: str = "classical",
    groups: str | Sequence[str] | None = None,
    lags: int | None = None,
    level: float = 0.95,
    backend: str = "auto",
) -> Summary | list[Summary]:
    """Fit a formula by least squares, leaving out rows that have a missing value.

    Parameters
    ----------
    formula : str
        Such as "log(wage) ~ age + I(age**2) + union*female + [school ~ near] | firm + year".
        Fixed effects follow the bar, and an endogenous term is in brackets with its instruments.
        A formula is Python code, so never take one from someone you do not trust.
    data : frame or mapping of columns
        Or a lazy or Dask frame, if every term is a plain column.
    weight : str, optional
        The column of weights.
    cov, groups, lags, level
        As for `LinearRegression.summary`. `groups` names one or two columns.
    backend : str, default="auto"

    Returns
    -------
    A `Summary`, or a list with one for each target.

    Examples
    --------
    >>> import leastwise as lw
    >>> data = {"y": [1, 3, 4, 12, 13, 16], "x": [0, 1, 2, 0, 1, 2], "firm": list("aaabbb")}
    >>> lw.ols("y ~ x | firm", data).coef.round(2)
    array([1.75])
    """
    from formulaic.utils.context import capture_context

    parts, level = parse(formula), check_level(level)
    labels = [groups] if isinstance(groups, str) else list(() if groups is None else groups)
    if not all(isinstance(name, str) for name in [*labels, "" if weight is None else weight]):
        raise TypeError("In ols, weight and groups are names of columns of the data.")
    design, rows = Design.fitted(parts, data, weight, labels, capture_context(1) or {})
    options: dict[str, UserData] = {"missing": "drop", "backend": backend}
    options["fit_intercept"] = parts.has_intercept
    options["absorb"] = design.names(parts.effects) or None
    model: LinearRegression | TwoStageLeastSquares = LinearRegression(**options)
    if parts.endogenous:
        roles = design.names(parts.endogenous), design.names(parts.instruments)
        model = TwoStageLeastSquares(*roles, **options)
    features = design.names(
        [*parts.exogenous, *parts.endogenous, *parts.instruments, *parts.effects]
    )
    targets = design.names(parts.targets)
    y = targets[0] if len(targets) == 1 else targets
    if repeated := [name for name in features if features.count(name) > 1]:
        raise ValueError(f"The formula gives {repeated[0]!r} two roles.")
    categories = tuple(name for name in features if name.startswith("C(") and name.endswith(")"))
    intake = model._intake()._replace(categories=categories)
    source = as_source(rows, y, weight, intake, labels or None, features)
    summaries = model._fit_and_summarise(source, cov, lags, level, labels)
    summaries = [replace(it, _predict=partial(design.predict, it._predict)) for it in summaries]
    return summaries if len(summaries) > 1 else summaries[0]
