"""Instrumental variables."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from .._backends import Flags, choose_backend, get_backend
from .._data import Encoding, Key, Layout, Outcome, Source, UserData, as_keys, check_position, spans
from .._digest import Digest, as_digest, read_digest
from .._inference import Instruments, TwoStages
from .._panel import Absorbed, absorb
from .._solvers import Rank, Solution
from .base import parameters, within_n_jobs
from .checks import check_flag
from .inferring import InferringModel


@parameters
class TwoStageLeastSquares(InferringModel):
    """Least squares on the part of each endogenous feature that the instruments predict.

    X holds the instruments too. They get no coefficient, and a frame for `predict` need not have
    them. The other features are exogenous, and so are their own instruments.

    Parameters
    ----------
    endogenous, instruments : list of names or positions of columns of X
    absorb, fit_intercept, missing, backend, n_jobs
        As for `LinearRegression`.

    Attributes
    ----------
    coef_, intercept_, effects_, rank_, backend_, n_features_in_, n_dropped_, coef_names_
        As for `LinearRegression`.

    Examples
    --------
    >>> import leastwise as lw
    >>> X, y = [[1, 0], [3, 0], [4, 1], [6, 1]], [1, 9, 8, 14]
    >>> lw.TwoStageLeastSquares(endogenous=[0], instruments=[1]).fit(X, y).coef_.round(9)
    array([2.])
    """

    endogenous: UserData = ()
    instruments: UserData = ()

    @within_n_jobs
    def fit_digest(self, digest: Digest) -> Self:
        """Fit to the rows that `digest` stands for, without reading them."""
        self._refuse_effects("A digest does not hold them")
        backend, fallback = choose_backend(self.backend, get_backend("numpy"))
        self._solve(Outcome.on(backend, as_digest(digest), fallback), None)
        return self

    def _fit_source(self, source: Source) -> Self:
        self._fit_whole(source)
        return self

    def _fit_whole(self, source: Source) -> Absorbed | None:
        self._keys()
        absorbed = absorb(source) if self._absorbs else None
        self._solve(absorbed.digest if absorbed else read_digest(source), absorbed)
        return absorbed

    def _keys(self) -> tuple[tuple[Key, ...], tuple[Key, ...]]:
        keys = as_keys("endogenous", self.endogenous), as_keys("instruments", self.instruments)
        if not all(keys):
            raise ValueError("Give at least one column of X as endogenous, and one as instruments.")
        return keys

    def _solve(self, outcome: Outcome[Digest], absorbed: Absorbed | None) -> None:
        digest, backend = outcome.value, outcome.backend
        centred = check_flag("fit_intercept", self.fit_intercept) or absorbed is not None
        roles = _roles(digest.layout, *self._keys(), as_keys("absorb", self.absorb))
        is_regressor, options = (
            ~roles.is_instrument,
            {"has_references": True, "fit_intercept": centred},
        )
        encoding = Encoding.of(roles.regressors, digest.x_mean[is_regressor], **options)
        with backend.activate():
            second = TwoStages(digest, roles, encoding, centred, backend).second
            coef, units = second.best_coef(), second.problem.units
        is_collinear = units.usable & np.isinf(second.inflation)
        is_unresolved = second.is_shown & ~units.usable & (digest.x_sd > 0)
        faults = (np.flatnonzero(it[is_regressor]).tolist() for it in (is_collinear, is_unresolved))
        solution = Solution(
            coef[is_regressor],
            digest.intercept(coef) * centred,
            Rank(second.rank - centred, *faults),
        )
        self._accept_whole(solution, outcome, absorbed, True, {"_instruments_": roles})


def _roles(
    layout: Layout, endogenous: Sequence[Key], instruments: Sequence[Key], absorbed: Sequence[Key]
) -> Instruments:
    columns = layout.columns
    names = [column.name for column in columns or ()]
    width = len(absorbed) + (layout.n_features if columns is None else len(columns))

    def marks(keys: Sequence[Key]) -> Flags:
        found = np.zeros(layout.n_features, bool)
        for key in keys:
            if key in absorbed:
                raise ValueError(f"Column {key!r} is absorbed, so it can have no other role.")
            if isinstance(key, str) and columns is not None:
                if key not in names:
                    raise ValueError(f"X lacks column {key!r}.")
                place = names.index(key)
            elif any(isinstance(it, str) for it in absorbed):
                raise ValueError("With names in absorb, give the other columns by name too.")
            else:
                place = check_position(key, width)
                place -= sum(check_position(it, width) < place for it in absorbed)
            found[place if columns is None else spans(columns)[place]] = True
        return found

    is_endogenous, is_instrument = marks(endogenous), marks(instruments)
    if (is_endogenous & is_instrument).any():
        raise ValueError("A column cannot be both endogenous and an instrument.")
    positions = tuple(check_position(key, width) for key in instruments) if columns is None else ()
    return Instruments(layout, is_endogenous, is_instrument, positions)
