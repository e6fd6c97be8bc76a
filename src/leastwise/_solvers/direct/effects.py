"""Fixed effects: solve `DᵀWD · A = B` for the dummies D of several factors.

The factor with the most levels has a diagonal block, and is eliminated. What is left is the Schur
complement `S = G − Cᵀ · diag(1 / weights) · C`, where C is the table of pairs of levels. If the
levels mix well, conjugate gradients solve that in a few steps without forming it. If they do not,
the graph of levels is thin, so S is sparse, and a sparse factor of it is cheap.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from ..._backends import Floats, Indices, SparseMatrix, free_bytes, get_backend
from ..._tuning import TUNING
from ..conjugate_gradients import conjugate_gradients

# Of the residual, in units in which each column of the data has a norm of 1.
_TOLERANCE = 1e-11
# After the first steps S is formed, unless they have made this much progress.
_FIRST_STEPS, _PROGRESS, _FURTHER_STEPS = 4, 3e-4, 20
# The factor may take as much arithmetic as this many steps would.
_STEPS_A_FACTOR = 1500
# S is singular, since a constant can move from one factor's effects to another's.
_SHIFT = 1e-11
_BYTES_AN_ENTRY, _SAMPLED_LEVELS = 100, 200


class Effects(NamedTuple):
    values: list[Floats]
    """For each factor, a row for each level."""
    n_steps: int = 0
    converged: bool = True
    components: Indices | None = None
    """For two factors: the connected group of each level of the first."""


def solve_effects(
    codes: Sequence[Indices], weights: Floats | None, sums: Sequence[Floats]
) -> Effects:
    """Each factor's `sums` hold its levels' weights, and then their columns of B."""
    if len(codes) == 1:
        return Effects([sums[0][:, 1:] * _inverse(sums[0][:, :1])])
    largest = int(np.argmax([len(it) for it in sums]))
    others = [number for number in range(len(codes)) if number != largest]
    rest = np.concat([sums[number] for number in others])
    system = _Complement(
        [codes[it] for it in (largest, *others)],
        weights,
        sums[largest][:, 0],
        [sums[it][:, 0] for it in others],
    )
    means = sums[largest][:, 1:] * system.inverse[:, None]
    found, n_steps, converged = system.solve(rest[:, 1:] - system.pairs.T @ means)
    values = np.split(found, np.cumsum([len(sums[number]) for number in others])[:-1])
    values.insert(largest, means - system.inverse[:, None] * (system.pairs @ found))
    components = None
    if len(codes) == 2:
        components = np.split(system.components(), [len(means)])[largest]
    return Effects(values, n_steps, converged, components)


class _Complement:
    """S, with each level scaled by the root of its weight."""

    def __init__(
        self, codes: list[Indices], weights: Floats | None, first: Floats, others: list[Floats]
    ) -> None:
        sizes = [len(first), *map(len, others)]
        values = np.ones(len(codes[0])) if weights is None else weights

        def table(i: int, j: int) -> SparseMatrix:
            places = codes[i].astype(np.int32, copy=False), codes[j].astype(np.int32, copy=False)
            if sizes[i] * sizes[j] > 2 * len(values):
                return scipy.sparse.csr_array((values, places), (sizes[i], sizes[j]))
            cells = np.bincount(
                codes[i] * np.int64(sizes[j]) + codes[j], values, sizes[i] * sizes[j]
            )
            return scipy.sparse.csr_array(cells.reshape(sizes[i], sizes[j]))

        later = range(1, len(codes))
        wanted = [(i, j) for j in later for i in range(j)]
        tables = dict(
            zip(
                wanted,
                get_backend("numpy").each(lambda n: table(*wanted[n]), len(wanted)),
                strict=True,
            )
        )
        tables |= {(j, i): it.T for (i, j), it in tables.items()}
        tables |= {(j, j): scipy.sparse.diags_array(others[j - 1]) for j in later}
        self.pairs = scipy.sparse.hstack([tables[0, j] for j in later], format="csr")
        self._G = scipy.sparse.block_array(
            [[tables[i, j] for j in later] for i in later], format="csr"
        )
        self.inverse, self._scale = _inverse(first), _inverse(np.concat(others)) ** 0.5

    def solve(self, right: Floats) -> tuple[Floats, int, bool]:
        pairs, scale = self.pairs, self._scale
        squares = scipy.sparse.csr_array((pairs.data**2, pairs.indices, pairs.indptr), pairs.shape)
        diagonal = (self._G.diagonal() - self.inverse @ squares) * scale**2
        # A level whose rows are all of the first factor's levels that it touches is redundant.
        jacobi = _inverse(np.where(diagonal > 1e-13, diagonal, 0.0))
        run = _Run(np.ascontiguousarray(right.T * scale), jacobi)
        first = run.residual_norm
        run.advance(self._times, _FIRST_STEPS)
        if run.residual_norm < _PROGRESS * first:
            run.advance(self._times, _FURTHER_STEPS)
        if not run.converged and self._can_be_formed():
            formed = self._formed
            factor = _thin_factor(formed, jacobi)
            run.advance(lambda rows: (formed @ rows.T).T, TUNING.most_iterations, factor)
        elif not run.converged:
            run.advance(self._times, TUNING.most_iterations)
        return (run.solution * scale).T, run.n_steps, run.converged

    def components(self) -> Indices:
        (n_first, n_rest), pairs = self.pairs.shape, self.pairs
        starts = np.concat([pairs.indptr, np.full(n_rest, pairs.nnz, pairs.indptr.dtype)])
        graph = scipy.sparse.csr_array(
            (pairs.data, pairs.indices + n_first, starts), (n_first + n_rest,) * 2
        )
        return np.asarray(connected_components(graph, connection="weak")[1])

    def _times(self, rows: Floats) -> Floats:
        columns = np.ascontiguousarray((rows * self._scale).T)
        means = self.pairs @ columns
        means *= self.inverse[:, None]
        return np.asarray((self._G @ columns - self.pairs.T @ means).T * self._scale)

    def _can_be_formed(self) -> bool:
        pairs, size, room = self.pairs, len(self._scale), free_bytes(None) / _BYTES_AN_ENTRY
        products = np.sum(np.diff(pairs.indptr).astype(np.float64) ** 2)
        if products >= 1000 * pairs.nnz:
            return False
        if min(products, size**2) < room:
            return True
        # In a thin graph most products fall on the same entries, so some rows of S are counted.
        sample = np.random.default_rng(0).permutation(size)[:_SAMPLED_LEVELS]
        return bool((pairs[:, sample].T.tocsr() @ pairs).nnz * size / len(sample) < room)

    @cached_property
    def _formed(self) -> SparseMatrix:
        pairs, scale = self.pairs, scipy.sparse.diags_array(self._scale)
        shares = pairs.data * np.repeat(self.inverse, np.diff(pairs.indptr))
        means = scipy.sparse.csr_array((shares, pairs.indices, pairs.indptr), pairs.shape)
        return scale @ (self._G - pairs.T.tocsr() @ means) @ scale


class _Run:
    """Conjugate gradients that can go on with another product or preconditioner."""

    def __init__(self, right: Floats, jacobi: Floats) -> None:
        self.solution, self._residual, self._jacobi = np.zeros_like(right), right, jacobi
        self.n_steps, self.converged = 0, False

    @property
    def residual_norm(self) -> float:
        return float(np.linalg.norm(self._residual[:, self._jacobi > 0], axis=1).max())

    def advance(
        self,
        times: Callable[[Floats], Floats],
        most_steps: int,
        precondition: Callable[[Floats], Floats] | None = None,
    ) -> None:
        if self.converged:
            return
        host = get_backend("numpy")
        shares = np.array_split(self._residual, min(host.workers, len(self._residual)))
        options = (self._jacobi, _TOLERANCE, most_steps, host, precondition)
        results = host.each(lambda n: conjugate_gradients(times, shares[n], *options), len(shares))
        self.solution += np.concat([it.solution for it in results])
        self._residual = np.concat([it.residual for it in results])
        self.n_steps += max(it.n_steps for it in results)
        self.converged = all(it.converged for it in results)


def _thin_factor(S: SparseMatrix, jacobi: Floats) -> Callable[[Floats], Floats] | None:
    """A preconditioner: exact on the levels among which S is thin, and diagonal on the others.

    In Cuthill-McKee order, a row of the factor fills only from its first entry to the diagonal, so
    the cost is known beforehand. Levels that touch many others, such as years, go last.
    """
    degrees = np.diff(S.indptr)
    is_hub = degrees > max(10 * degrees.mean(), 100)
    order = np.flatnonzero(~is_hub & (jacobi > 0))
    if len(order):
        order = order[reverse_cuthill_mckee(S[order][:, order], symmetric_mode=True)]
    widths, hubs = _widths(S[order][:, order]), np.flatnonzero(is_hub & (jacobi > 0))
    hubs = hubs[np.argsort(-degrees[hubs])[:200]]
    sizes = np.sort(widths + len(hubs) + 1.0)
    is_affordable = (np.cumsum(sizes**2) < _STEPS_A_FACTOR * S.nnz) & (
        _BYTES_AN_ENTRY * np.cumsum(sizes) < free_bytes(None)
    )
    is_thin = widths + len(hubs) + 1 <= sizes[is_affordable].max(initial=0)
    # A small share of a wide graph would cost more at each step than it saves.
    if not is_affordable.all():
        is_thin &= widths <= 10 * np.median(degrees)
    if not len(order := np.concat([order[is_thin], hubs])):
        return None
    shifted = S[order][:, order] + _SHIFT * scipy.sparse.eye_array(len(order))
    options = {"SymmetricMode": True}
    factor = splu(shifted.tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0, options=options)

    def precondition(rows: Floats) -> Floats:
        result = rows * jacobi
        result[:, order] = factor.solve(rows[:, order].T).T
        return result

    return precondition


def _widths(matrix: SparseMatrix) -> Indices:
    """How far each row's first entry lies before the diagonal."""
    rows = np.arange(matrix.shape[0])
    return rows - np.minimum.reduceat(matrix.indices, matrix.indptr[:-1]) if len(rows) else rows


def _inverse(values: Floats) -> Floats:
    return np.divide(1, values, out=np.zeros(values.shape), where=values > 0)
