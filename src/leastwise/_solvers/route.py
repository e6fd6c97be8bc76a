"""The choice of how to solve, in one place.

1. Dense rows are reduced to a digest. So are sparse rows, and those with categories, if the factor
   is cheap. Otherwise they are kept as `SparseRows`.
2. `SparseRows` are *iterated* on. A digest is *wide* if it has fewer rows than usable columns, and
   otherwise *tall*.
3. If iterating stops short, as nearly collinear columns can make it, the rows get a digest after
   all, provided that one fits.
"""

from collections.abc import Callable
from typing import Protocol, TypeVar

from .._backends import Backend, Floats, solving_place
from .._data import Dataset, SparseTable
from .._digest import Centred, Digest, SparseRows, digest_dataset, factor_fits, sparse_rows
from .._tuning import TUNING
from .direct.base import Direct
from .direct.iterated import Iterated
from .direct.tall import Tall
from .direct.wide import Wide
from .problem import Problem
from .solution import Convergence, Solution, Solver

# Up to this many columns an SVD is quick, and names the collinear ones exactly.
_NEVER_WIDE = 32
_MOST_FACTORED = 10_000


class _Result(Protocol):
    @property
    def convergence(self) -> Convergence: ...


Result = TypeVar("Result", bound=_Result)


def stays_sparse(data: Dataset, backend: Backend) -> bool:
    X, n_rows, p = data.X, data.n_rows, data.X.n_columns
    if categories := data.layout.categories:
        most_levels = max(levels.stop - levels.start for levels in categories)
        return most_levels > TUNING.most_factored_levels or (
            p > TUNING.always_factored_features and not _can_factor(data, backend)
        )
    if not isinstance(X, SparseTable) or p <= TUNING.always_factored_features:
        return False
    factoring = n_rows * p * (p + 200)
    iterating = TUNING.work_of_iterating * X.n_values * data.Y.n_columns
    return factoring > max(TUNING.always_factored_work, iterating) or (
        n_rows <= p and n_rows * p > 16 * TUNING.few_values
    )


def reduce_rows(data: Dataset, backend: Backend) -> Centred:
    return sparse_rows(data) if stays_sparse(data, backend) else digest_dataset(data, backend)


def is_wide(problem: Problem) -> bool:
    return max(len(problem.C), _NEVER_WIDE) < problem.n_usable


def direct_solver(problem: Problem, roots: Floats | None, backend: Backend) -> Direct:
    """For least squares or, with the `roots` of a penalty, for ridge."""
    if not isinstance(problem.rows, Digest):
        return Iterated(problem, roots, backend)
    return (Wide if is_wide(problem) else Tall)(problem, roots, backend)


def place_for(rows: Centred, backend: Backend) -> Backend:
    """A small digest is solved on the host, where no kernel has to be launched."""
    if isinstance(rows, Digest):
        backend = solving_place(backend, int((rows.R.size + rows.C.size) ** 0.5) - 1)
    return backend


def with_retry(attempt: Callable[[bool], Result], rows: Centred, backend: Backend) -> Result:
    """`attempt(False)` works on `rows` as they are, and `attempt(True)` on their digest."""
    result = attempt(False)
    failed = result.convergence.stopped_short and result.convergence.history is None
    if failed and isinstance(rows, SparseRows) and _can_factor(rows.data, backend):
        return attempt(True)
    return result


def solve(solver: Solver, rows: Centred, backend: Backend) -> tuple[Solution, Centred]:
    """The solution, and the form of the rows that it was found on."""
    used = [rows]

    def attempt(factored: bool) -> Solution:
        if factored and isinstance(rows, SparseRows):
            used.append(digest_dataset(rows.data, backend))
        place = place_for(used[-1], backend)
        with place.activate(min(len(used[-1].C), rows.layout.n_features)):
            return solver.solve(used[-1], place)

    return with_retry(attempt, rows, backend), used[-1]


def _can_factor(data: Dataset, backend: Backend) -> bool:
    p = data.X.n_columns
    return p < min(data.n_rows, _MOST_FACTORED) and factor_fits(data.n_rows, p, backend)
