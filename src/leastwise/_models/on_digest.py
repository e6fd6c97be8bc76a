"""Estimators whose solver needs only a digest of the rows, and so fit any source exactly."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from sklearn.exceptions import NotFittedError

from .._backends import Backend, choose_backend, get_backend
from .._data import (
    InMemory,
    Outcome,
    Roles,
    Stream,
    as_dataset,
    as_source,
    is_dask,
    is_empty,
    naming,
    warn_caller,
)
from .._digest import Accumulator, Digest, can_factor, read, sparse_rows, suits_iterating
from .._solvers import Solution
from .base import LinearModel, describe, on_host_digests

Solver: TypeAlias = Callable[[Digest, Backend], Solution]

NO_DIGEST = (
    "This model has kept no digest: it was fitted to a large sparse matrix or to no more rows than "
    "columns, or was saved without keep_digest=True."
)

_SOLVED_LAZILY = {"coef_", "intercept_", "rank_", "n_iter_", "history_"}


@dataclass(frozen=True)
class Seen:
    """What `partial_fit` continues from."""

    rows: Accumulator
    n_batches: int = 1


class DigestModel(LinearModel):
    """A subclass holds the parameters, and says which solver they select."""

    _seen_: Seen

    @abstractmethod
    def _solver(self) -> Solver:
        """Check the parameters, and bind them to a solver."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If this fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array, list, frame, sparse matrix, or Dask collection, of shape (n_samples, n_features)
        y : array, list, series or frame of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : number or array of shape (n_samples,), optional
            Not negative. A row of weight 0 is as if absent.
        """
        solve, source = self._solver(), as_source(X, y, sample_weight, self.backend)
        if isinstance(source, InMemory) and suits_iterating(data := source.part.data):
            rows, backend = sparse_rows(data), source.part.backend
            solution = solve(rows, backend)
            # Sparse columns that are nearly collinear may defeat iterating, but not a factor.
            if not (solution.stopped_short and can_factor(data, backend)):
                return self._take(solution, source.outcome(rows))
        return self._fit_reading(solve, read(source))

    def fit_batches(
        self,
        batches: Iterable[Any],
        *,
        target: str | Sequence[str] | None = None,
        features: Sequence[str] | None = None,
        weight: str | None = None,
    ) -> Self:
        """Fit to all the rows of a stream, reading it once.

        Parameters
        ----------
        batches : iterable of (X, y) or (X, y, sample_weight) tuples, or of frames
        target : str or list of str, optional
            For frames: the column or columns of y.
        features : list of str, optional
            For frames: the columns of X. By default, all the others.
        weight : str, optional
            For frames: the column of weights.
        """
        solve, roles = self._solver(), Roles(target, features, weight)
        return self._fit_reading(solve, read(Stream(batches, roles, self.backend)))

    def fit_digest(self, digest: Digest) -> Self:
        """Fit to the rows that `digest` stands for, without reading them."""
        reading = on_host_digests([digest], self.backend)
        return self._fit_reading(self._solver(), reading.holding(digest))

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to those of earlier calls and of the last fit. The result is `fit`'s on all.

        The model is solved, and gives its warnings, when it is next used.
        """
        solve, seen = self._solver(), vars(self).get("_seen_")
        if seen is None and hasattr(self, "_layout_"):
            raise ValueError(f"{NO_DIGEST} Start afresh with partial_fit.")
        if not is_dask(X) and is_empty(X, y):
            return self
        like, n_batches = seen and seen.rows.layout, seen.n_batches if seen else 0
        with naming("batch", n_batches):
            data = as_dataset(X, y, sample_weight, like, type(self).__name__)
            backend, fallback = choose_backend(self.backend, data.X.place)
            rows = (seen.rows if seen else Accumulator(data.layout)).plus_rows(data, backend)
        if fallback and seen is None:
            warn_caller(fallback)
        kept = {"_seen_": Seen(rows, n_batches + 1), "_unsolved_": solve}
        self._commit(describe(rows.layout, backend.name) | kept)
        return self

    if not TYPE_CHECKING:  # it would hide misspelt attributes

        def __getattr__(self, name):
            if name in _SOLVED_LAZILY and "_unsolved_" in vars(self):
                self._solve_now()
                return getattr(self, name)
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _solve_now(self) -> None:
        backend, _ = choose_backend(self.backend_, get_backend("numpy"))
        if (digest := self._seen_.rows.total(backend)) is None:
            raise NotFittedError("No row that partial_fit was given has had any weight.")
        solution = vars(self)["_unsolved_"](digest, backend)
        self._accept(solution, digest.layout, self.backend_, {"_seen_": self._seen_})

    def _fit_reading(self, solve: Solver, reading: Outcome[Digest]) -> Self:
        return self._take(solve(reading.value, reading.backend), reading)

    def _take(self, solution: Solution, reading: Outcome[Digest]) -> Self:
        digest = reading.value
        reading.warn()
        # With no more rows than columns, the digest would give the rows away.
        is_summary = digest.n_rows > digest.layout.n_features and not digest.is_sparse
        kept = {"_seen_": Seen(Accumulator(digest.layout, (digest,)))} if is_summary else {}
        self._accept(solution, digest.layout, reading.ran_on, kept)
        return self
