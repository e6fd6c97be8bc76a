"""Estimators whose solver needs only a digest of the rows, and so fit any source exactly."""

import threading
from abc import abstractmethod
from typing import NamedTuple, Self

from sklearn.exceptions import NotFittedError

from .._backends import choose_backend, get_backend, reopen
from .._data import Arguments, Encoding, InMemory, Outcome, Source, UserData, naming
from .._digest import Accumulator, Centred, Digest, as_digest, read_digest
from .._solvers import Solver, reduce_rows, solve
from .base import Fitted, State, StreamingModel, describe, within_n_jobs

NO_DIGEST = (
    "This model has kept no digest: it was fitted to a large sparse matrix, to very many levels or "
    "to no more rows than columns, or was saved without keep_digest=True."
)

_solving = threading.RLock()


class Kept(NamedTuple):
    """What `partial_fit` goes on from."""

    rows: Accumulator
    n_batches: int = 1
    solver: Solver | None = None
    """The last call's, if it put off solving."""
    checked: object = None
    """The parameters with which solving is known to work."""


class _SolvedOnUse:
    """An attribute that `partial_fit` leaves out, and that is filled in when it is first read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: "DigestModel | None", owner: type) -> UserData:
        if model is None:
            return self
        if "_kept_" in vars(model) and self._name in (state := model._state()):
            return state[self._name]
        raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")


class DigestModel(StreamingModel):
    """A subclass holds the parameters, and says which solver they select."""

    intercept_, rank_, n_iter_, history_, coef_names_, n_dropped_ = (
        _SolvedOnUse() for _ in range(6)
    )

    @abstractmethod
    def _solver(self) -> Solver:
        """Check the parameters, and make a solver of them."""

    @within_n_jobs
    def fit_digest(self, digest: Digest) -> Self:
        """Fit to the rows that `digest` stands for, without reading them."""
        backend, fallback = choose_backend(self.backend, get_backend("numpy"))
        return self._fit_rows(self._solver(), Outcome.on(backend, as_digest(digest), fallback))

    @within_n_jobs
    def partial_fit(self, X: UserData, y: UserData, sample_weight: UserData = None) -> Self:
        """Add rows to those of earlier calls and of the last fit. The result is `fit`'s on all.

        The model is solved, with the parameters that it has now, when it is next used. Its warnings
        come then.
        """
        solver, kept = self._solver(), vars(self).get("_kept_")
        if kept is None and "_encoding_" in vars(self):
            raise ValueError(f"{NO_DIGEST} To start afresh, call partial_fit on a clone of it.")
        if (arguments := Arguments(X, y, sample_weight)).is_empty:
            return self
        with naming("batch", kept.n_batches if kept else 0):
            source = InMemory.of(
                arguments.resolved(), self._intake(kept and kept.rows.layout), False
            )
            data, backend = source.part.data, source.part.backend
            rows = (kept.rows if kept else Accumulator(data.layout)).plus_rows(data, backend)
            # Any error that solving could raise belongs to this call.
            settings, checked = repr(solver), kept and kept.checked
            may_fail = settings != checked or solver.may_refuse or rows.has_extreme_values()
            if may_fail and (total := rows.total(backend)) is not None:
                solve(solver, total, backend)
                checked = settings
        if kept is None:
            source.outcome(None).warn()
        kept = Kept(rows, kept.n_batches + 1 if kept else 1, solver, checked)
        fitted = Fitted(solver.fit_intercept, backend.key)
        return self._commit(
            describe(rows.layout, backend.name) | {"_kept_": kept, "_fitted_": fitted}
        )

    def _state(self) -> State:
        if "_kept_" not in (state := self.__dict__) or "_encoding_" in state:
            return super()._state()
        return self._solved(state)

    @within_n_jobs
    def _solved(self, state: State) -> State:
        with _solving:
            if "_encoding_" not in state:
                solver, backend = state["_kept_"].solver, reopen(state["_fitted_"].backend_key)
                if (total := state["_kept_"].rows.total(backend)) is None:
                    raise NotFittedError("No row that partial_fit was given has had any weight.")
                encoding = Encoding.of(
                    total.layout,
                    total.x_mean,
                    has_references=solver.has_references,
                    fit_intercept=solver.fit_intercept,
                )
                fitted = state["_fitted_"]._replace(n_rows=total.n_rows)
                solved = self._attributes(solve(solver, total, backend)[0], encoding, fitted)
                state.update(solved | {"n_dropped_": total.n_dropped} | state)
        return state

    def _fit_source(self, source: Source) -> Self:
        return self._fit_with(self._solver(), source)

    def _fit_with(self, solver: Solver, source: Source) -> Self:
        if isinstance(source, InMemory):
            return self._fit_rows(solver, source.outcome(reduce_rows(*source.part[:2])))
        return self._fit_rows(solver, read_digest(source))

    def _fit_rows(self, solver: Solver, outcome: Outcome[Centred] | Outcome[Digest]) -> Self:
        solution, rows = solve(solver, outcome.value, outcome.backend)
        # With no more rows than columns, the digest would give the rows away.
        n_columns = rows.layout.n_features - len(rows.layout.categories)
        kept = State()
        if isinstance(rows, Digest) and rows.n_rows > n_columns:
            kept["_kept_"] = Kept(Accumulator(rows.layout, (rows,)))
        return self._accept(solution, outcome.holding(rows), solver.has_references, kept)
