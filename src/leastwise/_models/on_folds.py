"""Estimators that choose their own penalty by cross-validation."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, TypeAlias

import numpy as np

from .._backends import Backend, Floats
from .._data import Outcome, Roles, Source, Stream, as_source
from .._digest import Digest
from .._selection import Choice, Folds, Splitting, pooled_folds, read_folds, splits_of
from .base import LinearModel, on_host_digests

Search: TypeAlias = Callable[[Folds, Backend], Choice]

DEFAULT_FOLDS = 5


class FoldModel(LinearModel):
    """A subclass holds the parameters, and says which search they select."""

    cv: Any

    alpha_: float | Floats
    alphas_: Floats
    mse_path_: Floats
    coef_path_: Floats | None

    @abstractmethod
    def _search(self) -> Search:
        """Check the parameters, and bind them to a search."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty, and fit all the rows with it.

        `groups` is for a splitter that uses them. The rest is as for `LinearRegression.fit`.
        """
        source = as_source(X, y, sample_weight, self.backend)
        return self._fit_source(source, X, y, groups)

    def fit_batches(
        self,
        batches: Iterable[Any],
        *,
        target: str | Sequence[str] | None = None,
        features: Sequence[str] | None = None,
        weight: str | None = None,
    ) -> Self:
        """As `LinearRegression.fit_batches`. Row i of the stream goes to fold `i % cv`."""
        return self._fit_source(Stream(batches, Roles(target, features, weight), self.backend))

    def fit_digest(self, digests: Sequence[Digest]) -> Self:
        """Cross-validate over a list of digests. Each is one fold, so `cv` is not used."""
        search = self._search()
        if not isinstance(digests, Sequence) or len(digests) < 2:
            raise TypeError(
                f"{type(self).__name__} needs a list of at least two digests, one for each fold."
            )
        reading = on_host_digests(digests, self.backend)
        folds = pooled_folds(reading.value, reading.backend)
        return self._choose(reading.holding(search(folds, reading.backend)), folds.total)

    def _fit_source(self, source: Source, X: Any = None, y: Any = None, groups: Any = None) -> Self:
        search = self._search()
        cv = DEFAULT_FOLDS if self.cv is None else self.cv
        splitting: Splitting = splits_of(cv, source, X, y, groups)
        reading = read_folds(source, splitting)
        choice = search(reading.value, reading.backend)
        return self._choose(reading.holding(choice), reading.value.total)

    def _choose(self, outcome: Outcome[Choice], total: Digest) -> Self:
        choice, layout = outcome.value, total.layout
        outcome.warn()
        path = choice.path if choice.path is None else np.ascontiguousarray(choice.path.T)
        found = choice.found | {"coef_path_": path[0] if layout.flat and path is not None else path}
        self._accept(choice.solution, layout, outcome.ran_on, found)
        return self
