"""`fit_groups` and `fit_rolling`: their arguments, their warning and their records."""

from collections.abc import Sequence

import numpy as np

from .._backends import Flags, Floats
from .._data import (
    InMemory,
    Intake,
    Labels,
    Layout,
    Roles,
    Source,
    UserData,
    are_names,
    as_objects,
    as_source,
    drops_missing,
    group_names,
    is_table,
    no_weight,
    stream_source,
    type_name,
    warn_caller,
)
from .._models import RankWarning
from .._models.checks import check_count, check_flag, check_number
from .groups import rows_of, solve_groups
from .record import GroupFits, RollingFits
from .rows import GroupedRows, split_groups
from .solver import Answers, Settings
from .streams import solve_stream
from .windows import Window, Windows


def fit_groups(
    X: UserData,
    y: UserData = None,
    groups: UserData = None,
    *,
    sample_weight: UserData = None,
    features: Sequence[str] | None = None,
    alpha: float = 0.0,
    fit_intercept: bool = True,
    missing: str = "raise",
    backend: str = "auto",
) -> GroupFits:
    """A regression for each group of rows, each as accurate as `LinearRegression` on its own.

    Parameters
    ----------
    X : array, frame, lazy frame, Dask collection or iterable of batches
        Of numbers. Batches are frames, or else (X, y, sample_weight, groups) tuples.
    y : array, series or frame, or the name of a column of X, or a list of names
    groups : a label for each row, or the name of a column of X, or a list of names
        Columns that are named for y, the groups or the weights are no features.
    sample_weight : array or name of a column, optional
    features : list of str, optional
        Where y names a column: the columns to use. By default, all the others.
    alpha : float, default=0
        The penalty of each fit, as in `Ridge`.
    fit_intercept : bool, default=True
    missing : "raise" or "drop", default="raise"
    backend : str, default="auto"

    Examples
    --------
    >>> import leastwise as lw
    >>> fits = lw.fit_groups([[0], [1], [0], [1]], [1, 3, 5, 4], ["a", "a", "b", "b"])
    >>> fits.labels.tolist(), fits.coef.round(9).tolist()
    (['a', 'b'], [[2.0], [-1.0]])
    """
    settings = _settings(fit_intercept, alpha)
    source, intake = _source(X, y, groups, sample_weight, features, missing, backend, "fit_groups")
    with np.errstate(all="ignore"):
        if isinstance(source, InMemory):
            outcome = source.outcome(solve_groups(rows_of(source.part), settings))
        else:
            outcome = solve_stream(source, settings)
    labels, answers, n_rows, layout = outcome.value
    if not n_rows.any():
        raise no_weight(intake.drops_missing)
    outcome.warn()
    _finish(answers, n_rows, np.ones(len(labels), bool), labels, layout, settings, "group")
    return GroupFits(
        labels,
        *_shaped(answers, layout),
        n_rows.astype(np.int64),
        outcome.backend_name,
        intake._replace(like=layout, is_fitting=False),
        group_names([*map(str, intake.absorb), *split_groups(groups)[1]]),
    )


def fit_rolling(
    X: UserData,
    y: UserData,
    window: int | None = None,
    *,
    min_rows: int | None = None,
    half_life: float | None = None,
    groups: UserData = None,
    sample_weight: UserData = None,
    features: Sequence[str] | None = None,
    alpha: float = 0.0,
    fit_intercept: bool = True,
    missing: str = "raise",
    backend: str = "auto",
) -> RollingFits:
    """A regression for the window that ends at each row. The rows must be in order of time.

    The other parameters are those of `fit_groups`, but X must be in memory.

    Parameters
    ----------
    window : int, optional
        Its length in rows, counting any that are left out. By default it expands.
    min_rows : int, optional
        The fewest rows with weight that get a fit. By default, fits start with the first full
        window or, if it expands, once there is a row for each parameter.
    half_life : float, optional
        A row's weight halves each time that this many rows follow it.
    groups : a label for each row, or the name of a column of X, or a list of names, optional
        Each group has windows of its own. Its rows need not be next to each other.

    Examples
    --------
    >>> import leastwise as lw
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 4]
    >>> fits = lw.fit_rolling(X, y, window=2)
    >>> fits.coef[:, 0].round(9), fits.predict(X).round(9)
    (array([nan,  2.,  1.,  0.]), array([nan, nan,  5.,  5.]))
    """
    settings, shape = _settings(fit_intercept, alpha), _window(window, half_life, min_rows)
    source, intake = _source(X, y, groups, sample_weight, features, missing, backend, "fit_rolling")
    if not isinstance(source, InMemory):
        raise TypeError(
            f"fit_rolling gives a fit for every row, so X must be in memory, not a "
            f"{type_name(X)}. Collect it into a frame or an array, and pass y too."
        )
    rows, layout = GroupedRows.of(source.part), source.part.data.layout
    if window is not None and window < (least := settings.least_rows(layout.n_features)):
        raise ValueError(f"A window of {window} row(s) cannot determine {least} parameters.")
    with np.errstate(all="ignore"):
        answers, n_rows, is_wanted = Windows(rows, shape, settings).solve()
    (outcome := source.outcome(None)).warn()
    index = rows.data.X.index
    labels = np.arange(len(n_rows)) if index is None else index.to_numpy()
    _finish(answers, n_rows, is_wanted, labels, layout, settings, "window")
    return RollingFits(
        labels,
        *_shaped(answers, layout),
        n_rows.astype(np.int64),
        outcome.backend_name,
        intake._replace(like=layout, is_fitting=False),
        rows.groups if len(rows.groups.labels) else None,
        index,
    )


def _settings(fit_intercept: bool, alpha: float) -> Settings:
    return Settings(check_flag("fit_intercept", fit_intercept), check_number("alpha", alpha))


def _window(length: int | None, half_life: float | None, min_rows: int | None) -> Window:
    length = None if length is None else check_count("window", length)
    min_rows = None if min_rows is None else check_count("min_rows", min_rows)
    if half_life is not None and (half_life := check_number("half_life", half_life)) < 0.1:
        raise ValueError(f"half_life is a number of rows, of at least 0.1, not {half_life!r}.")
    if length and min_rows and min_rows > length:
        raise ValueError(f"min_rows is {min_rows}, but a window has only {length} rows.")
    return Window(length, half_life, min_rows)


def _source(
    X: UserData,
    y: UserData,
    groups: UserData,
    weights: UserData,
    features: Sequence[str] | None,
    missing: str,
    backend: str,
    owner: str,
) -> tuple[Source, Intake]:
    """Columns that are named as groups are set aside, as the labels of fixed effects are."""
    names, given = split_groups(groups)
    intake = Intake(backend, drops_missing(missing), owner=owner, absorb=names)
    if features is not None:
        if not are_names(y):
            raise TypeError("features= names columns of X, so y must name one too.")
        features = list(
            dict.fromkeys(
                [*([features] if isinstance(features, str) else features), *map(str, names)]
            )
        )
    if y is None or (are_names(y) and not (is_table(X) or hasattr(X, "shape"))):
        return stream_source(X, Roles(y, features, weights, given), intake), intake
    return as_source(X, y, weights, intake, given or None, features), intake


def _finish(
    answers: Answers,
    n_rows: Floats,
    is_wanted: Flags,
    labels: Labels,
    layout: Layout,
    settings: Settings,
    noun: str,
) -> None:
    """Blank the fits that have too few rows, and count the faulty ones in one warning."""
    least = settings.least_rows(p := layout.n_features)
    has_fit = is_wanted & (n_rows >= least)
    answers.blank(~has_fit)
    np.maximum(answers.df_resid, 0, out=answers.df_resid)
    causes = {
        f"have fewer than {least} row(s), and are NaN": is_wanted & ~has_fit,
        "have a constant or collinear column, and get the answer of least norm": (
            has_fit & (answers.rank < p)
        ),
    }
    if counts := [
        f"{np.count_nonzero(marks):,} {cause} (first {as_objects(labels[[marks.argmax()]])[0]!r})"
        for cause, marks in causes.items()
        if marks.any()
    ]:
        warn_caller(RankWarning(f"Of {len(labels):,} {noun}s, {'; and '.join(counts)}."))


def _shaped(answers: Answers, layout: Layout) -> Answers:
    """With the fits along the first axis, and none for the target if y was a vector."""
    shaped = [np.moveaxis(it[0] if layout.flat else it, -1, 0) for it in answers[:5]]
    return Answers._make([*shaped, *answers[5:]])
