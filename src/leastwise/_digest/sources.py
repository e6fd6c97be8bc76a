"""Any source to one digest, or to runs from which folds are cut."""

from collections.abc import Iterable, Sequence
from functools import partial
from operator import add

from .._data import (
    InMemory,
    Intake,
    NoWeightError,
    Outcome,
    Part,
    Reduction,
    Roles,
    Source,
    UserData,
    as_source,
    drops_missing,
    stream_source,
)
from .accumulate import Accumulator, Runs
from .build import digest_dataset
from .record import Digest


def digest(
    X: UserData,
    y: UserData,
    sample_weight: UserData = None,
    *,
    missing: str = "raise",
    backend: str = "auto",
) -> Digest:
    """Reduce rows to a `Digest`. The arguments are those of `LinearRegression` and its `fit`.

    Examples
    --------
    >>> import leastwise as lw
    >>> lw.digest([[0], [1]], [1, 3]) + lw.digest([[2]], [5])
    <Digest of 3 rows, 1 feature(s) and 1 target(s)>
    """
    outcome = read_digest(as_source(X, y, sample_weight, Intake(backend, drops_missing(missing))))
    outcome.warn()
    return outcome.value


def digest_batches(
    batches: Iterable[UserData],
    *,
    target: str | Sequence[str] | None = None,
    features: Sequence[str] | None = None,
    weight: str | None = None,
    missing: str = "raise",
    backend: str = "auto",
) -> Digest:
    """Reduce a stream to a `Digest`, in one read. The arguments are those of `fit_batches`."""
    intake = Intake(backend, drops_missing(missing))
    outcome = read_digest(stream_source(batches, Roles(target, features, weight), intake))
    outcome.warn()
    return outcome.value


def read_digest(source: Source) -> Outcome[Digest]:
    if isinstance(source, InMemory):
        return source.outcome(digest_dataset(source.part.data, source.part.backend))
    outcome = source.reduce(Reduction(_add_rows, Accumulator.joined, Accumulator.merged))
    if (total := outcome.value.total(outcome.backend)) is None:
        raise NoWeightError("The data holds no rows of positive weight.")
    return outcome.holding(total)


def read_runs(source: Source, n_folds: int) -> Outcome[Runs]:
    outcome = source.reduce(Reduction(partial(_add_to_runs, n_folds), add, Runs.finished))
    if not outcome.value.closed:
        raise NoWeightError("The data holds no rows of positive weight.")
    return outcome


def _add_rows(earlier: Accumulator | None, part: Part) -> Accumulator:
    return (earlier or Accumulator(part.data.layout)).plus_rows(part.data, part.backend)


def _add_to_runs(n_folds: int, earlier: Runs | None, part: Part) -> Runs:
    return (earlier or Runs(n_folds)).plus_rows(part.data, part.backend)
