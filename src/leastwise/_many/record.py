"""The record of many fits: its arrays, its frame and its predictions."""

from dataclasses import dataclass, field
from numbers import Integral

import narwhals.stable.v2 as nw
import numpy as np

from .._backends import Array, Floats, Indices, get_backend
from .._data import (
    Grouping,
    Intake,
    Labels,
    Layout,
    Table,
    UserData,
    as_objects,
    check_finite,
    check_same_rows,
    features_and_factors,
    in_library_of,
    listing,
    reduce_blocks,
    warn_caller,
    wrap,
)
from .._scoring import UnseenLevelWarning
from .rows import combined, label_columns, sorted_by, split_groups


@dataclass(frozen=True, eq=False, repr=False)
class Fits:
    """Many fits, as NumPy arrays with a row for each. A fit with too few rows is NaN.

    With several targets, all but `labels`, `n_rows`, `rank` and `df_resid` have a second axis for
    the target.

    Attributes
    ----------
    labels : ndarray of shape (n_fits,)
        Each group's label, sorted, or a tuple of them. For windows, the last row's pandas index
        or else its position.
    coef, stderr : ndarray of shape (n_fits, n_features)
        Standard errors are classical. They are NaN for ridge, for an exact fit, and for a
        coefficient that the rows do not determine.
    intercept, intercept_stderr : ndarray of shape (n_fits,)
    r2 : ndarray of shape (n_fits,)
        On the fit's own rows, as `score` gives it.
    n_rows : ndarray of shape (n_fits,)
        The rows that have weight.
    rank : ndarray of shape (n_fits,)
        Of X, centred if there is an intercept, together with any penalty. 0 where there is no fit.
    df_resid : ndarray of shape (n_fits,)
        The degrees of freedom of the standard errors.
    names : list of str
        Of the features.
    backend : str
        The backend that ran.
    """

    labels: Labels
    coef: Floats
    intercept: Floats
    stderr: Floats
    intercept_stderr: Floats
    r2: Floats
    df_resid: Floats
    rank: Indices
    n_rows: Indices
    backend: str
    _intake: Intake = field(repr=False)

    @property
    def names(self) -> list[str]:
        return self._layout.feature_names or [f"x{j}" for j in range(self._layout.n_features)]

    def to_frame(self, library: UserData = "pandas") -> UserData:
        """A row for each fit and target, in "pandas" (indexed by label), "polars" or "pyarrow"."""
        layout, k = self._layout, self._layout.n_targets
        columns: dict[str, Array] = {
            "intercept": self.intercept,
            "intercept_stderr": self.intercept_stderr,
        }
        for kind in ("coef", "stderr"):
            values = np.moveaxis(getattr(self, kind), -1, 0)
            columns |= {f"{kind}_{name}": it for name, it in zip(self.names, values, strict=True)}
        columns = {name: it.reshape(-1) for name, it in (columns | {"r2": self.r2}).items()}
        columns |= {"n_rows": self.n_rows.repeat(k), "rank": self.rank.repeat(k)}
        keys = {name: it.repeat(k) for name, it in self._label_columns().items()}
        if not layout.flat:
            targets = [it.name for it in layout.targets or ()] or [f"y{j}" for j in range(k)]
            keys["target"] = np.tile(np.array(targets, object), len(self))
        index = {
            f"{name}_" if name in columns else name: it.tolist() if it.dtype == object else it
            for name, it in keys.items()
        }
        frame = nw.from_dict(index | columns, backend=library)
        return nw.maybe_set_index(frame, list(index)).to_native()

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} fits of {len(self.names):,} feature(s)>"

    @property
    def _layout(self) -> Layout:
        assert self._intake.like is not None
        return self._intake.like

    def _label_columns(self) -> dict[str, Labels]:
        raise NotImplementedError

    def _predict(self, X: UserData, table: Table, fits: Indices) -> Array:
        """Each row by its own fit, or as NaN for −1."""
        p, k = self._layout.n_features, self._layout.n_targets
        coef, intercept = self.coef.reshape(len(self), k, p), self.intercept.reshape(len(self), k)
        result = np.empty((table.n_rows, k), table.precision)

        def predict(rows: slice) -> bool:
            values, own = table.host_rows(rows), fits[rows]
            found = np.einsum("ikj,ij->ik", coef[own], values) + intercept[own]
            found[own < 0] = np.nan
            result[rows] = found
            return bool(np.isfinite(values.sum()))

        row_bytes = 8 * (p + 1) * (k + 1)
        if not reduce_blocks(predict, bool.__and__, len(fits), row_bytes, get_backend("numpy")):
            check_finite(table)
        with table.place.activate():
            return in_library_of(
                X, table.place.asarray(result[:, 0] if self._layout.flat else result)
            )


@dataclass(frozen=True, eq=False, repr=False)
class GroupFits(Fits):
    """The `Fits` that `fit_groups` returns."""

    _group_names: tuple[str, ...] = ()

    def predict(self, X: UserData, groups: UserData = None) -> Array:
        """Each row by its group's fit. A group that was not fitted gives NaN, with a warning.

        `groups` is as for `fit_groups`. If it named columns there, it can be left out.
        """
        if groups is None and not self._intake.absorb:
            raise TypeError("predict needs groups: a label for each row of X.")
        names, given = (self._intake.absorb, ()) if groups is None else split_groups(groups)
        table, factors = features_and_factors(X, self._intake._replace(absorb=names))
        grouping = combined([*factors.values(), *label_columns(given, [table])], table.has_gaps)
        assert grouping is not None
        fits = grouping.matched_to(self.labels)
        if (is_unseen := (fits < 0) & (grouping.codes >= 0)).any():
            unseen = as_objects(grouping.labels[np.unique(grouping.codes[is_unseen])])
            warn_caller(
                UnseenLevelWarning(
                    f"There is no fit for the {listing('group', unseen)}, so "
                    f"{is_unseen.sum():,} row(s) are predicted as NaN."
                )
            )
        return self._predict(X, table, fits)

    def _label_columns(self) -> dict[str, Labels]:
        return _spread(self.labels, self._group_names, "group")


@dataclass(frozen=True, eq=False, repr=False)
class RollingFits(Fits):
    """The `Fits` that `fit_rolling` returns: one for each row, whose window ends with that row."""

    _groups: Grouping | None = None
    _index: UserData = None

    def predict(self, X: UserData, lag: int = 1) -> Array:
        """Each of the fitted rows, by the fit that ended `lag` rows before it in its group.

        With the default, no prediction has seen its own row. With 0, they are the fitted values.
        """
        if isinstance(lag, bool) or not isinstance(lag, Integral) or lag < 0:
            raise ValueError(f"lag must be an integer of at least 0, not {lag!r}.")
        has_groups = set(self._intake.absorb) <= set(getattr(wrap(X), "columns", ()))
        intake = self._intake if has_groups else self._intake._replace(absorb=())
        (table, factors), n_rows = features_and_factors(X, intake), len(self)
        check_same_rows([("X", table.n_rows, table.index), ("the fitted X", n_rows, self._index)])
        codes = np.zeros(n_rows, np.int8) if self._groups is None else self._groups.codes
        given = combined(list(factors.values()), may_lack=True)
        if given and self._groups and (given.matched_to(self._groups.labels) != codes).any():
            raise ValueError("X must be the fitted rows in their order, but its groups differ.")
        order = np.arange(n_rows) if (found := sorted_by(codes)) is None else found
        earlier, later, fits = order[: max(n_rows - lag, 0)], order[lag:], np.full(n_rows, -1)
        fits[later] = np.where(codes[earlier] == codes[later], earlier, -1)
        return self._predict(X, table, fits)

    def to_frame(self, library: UserData = "pandas") -> UserData:
        frame = super().to_frame(library)
        if self._index is not None and self._layout.flat and hasattr(frame, "set_axis"):
            return frame.set_axis(self._index)
        return frame

    def _label_columns(self) -> dict[str, Labels]:
        return _spread(self.labels, (), "row")


def _spread(labels: Labels, names: tuple[str, ...], noun: str) -> dict[str, Labels]:
    """Tuples of labels get a column for each of their members."""
    if not isinstance(labels[0], tuple):
        return {names[0] if names else noun: labels}
    members = [np.fromiter(it, object) for it in zip(*labels, strict=True)]
    if len(set(names)) != len(members):
        names = tuple(f"{noun}_{j}" for j in range(len(members)))
    return dict(zip(names, members, strict=True))
