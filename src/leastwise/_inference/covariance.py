"""The covariance of the coefficients: classical, robust to unequal variances, or clustered."""

from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.linalg

from .._backends import Array, Backend, Floats
from .._data import Part, Reduction, Source, add_up, as_groupings
from .._digest import check_memory
from .clusters import ClusterSums
from .estimate import Estimate
from .residuals import Block, Totals, check_rows, read_residuals, room_left

# The power of 1 − leverage by which each residual is divided.
_POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0}
_KINDS = ("classical", *_POWERS, "cluster")


@dataclass(frozen=True, eq=False)
class Covariances:
    kind: str
    matrices: Floats
    """For each target, that of the coefficients of u, in `Estimate.unit`."""
    df: int
    n_groups: tuple[int, ...] = ()


class _Sums(NamedTuple):
    totals: Totals
    meat: Floats
    clusters: list[ClusterSums]


def covariances(estimate: Estimate, kind: str, source: Source | None) -> Covariances:
    if kind not in _KINDS:
        raise ValueError(f"cov must be one of {', '.join(map(repr, _KINDS))}, not {kind!r}.")
    n_rows, df, (p, k) = estimate.digest.n_rows, estimate.df_resid, estimate.coef.shape
    needed = 8 * p * p * (4 + k * (1 if kind == "classical" else 8))
    what = f"a {p:,} × {p:,} covariance for each of {k:,} target(s)"
    check_memory(needed, what, "Fit fewer targets or features at a time")
    if source is not None:
        reduction = Reduction(partial(_step, estimate, kind), _merge)
        sums: _Sums = source.reduce(reduction).value
        check_rows(estimate, sums.totals)
    elif kind != "classical":
        raise ValueError(f"cov={kind!r} has to read the fitted rows again: pass X and y.")
    if kind == "classical":
        shape = (len(estimate.rmse), estimate.rank, estimate.rank)
        return Covariances(kind, np.broadcast_to(np.eye(estimate.rank) / df, shape), df)
    if kind == "cluster":
        return _clustered(estimate, sums.clusters)
    meat = sums.meat * (n_rows / df if kind == "HC1" else 1)
    if _can_whiten_last(estimate, kind):
        meat = _to_coordinates(estimate).T @ meat @ _to_coordinates(estimate)
    return Covariances(kind, meat, df)


def _can_whiten_last(estimate: Estimate, kind: str) -> bool:
    """That spares a product for each row, and magnifies rounding by the variance inflation."""
    sizes = np.r_[np.abs(estimate.whitener).max(initial=0), estimate.digest.weight]
    sizes = np.r_[sizes, np.hypot(estimate.digest.x_sd, estimate.digest.x_mean).max()]
    in_range = np.all((sizes > 1e-50) & (sizes < 1e50))
    return bool(_POWERS.get(kind) == 0 and estimate.inflation.max() < 1e4 and in_range)


def _to_coordinates(estimate: Estimate) -> Floats:
    """The matrix from a block's `[root, X]` to u times root."""
    matrix = scipy.linalg.block_diag(1, estimate.whitener / estimate.digest.weight**0.5)
    return np.asarray(matrix[:, int(not estimate.fit_intercept) :])


def _step(estimate: Estimate, kind: str, earlier: _Sums | None, part: Part) -> _Sums:
    data, backend, xp = part.data, part.backend, part.backend.xp
    groupings = as_groupings(part.groups, data)
    if groupings and kind != "cluster":
        raise ValueError("groups is used only with cov='cluster'.")
    if kind == "cluster" and len(groupings) not in (1, 2):
        raise ValueError(
            f"cov='cluster' needs groups, with one or two labels a row, but has {len(groupings)}."
        )
    if len(groupings) == 2:
        groupings.append(groupings[0].crossed_with(groupings[1]))
    clusters = [ClusterSums(it, data.Y.n_columns, data.X.n_columns) for it in groupings]

    whiten_last = _can_whiten_last(estimate, kind)

    def work(block: Block) -> Array:
        if kind in _POWERS:
            return _meat(estimate, _POWERS[kind], whiten_last, block, backend)
        # A block that runs out of memory is read again, so nothing is added until all is made.
        nothing, additions = (
            xp.zeros_like(block.root[0, :]),
            [it.of(block, backend) for it in clusters],
        )
        for add_them in additions:
            add_them()
        return nothing

    sums = _Sums(*read_residuals(estimate, data, backend, work), clusters)
    for cluster_sums in clusters:
        cluster_sums.finish()
    return sums if earlier is None else _merge(earlier, sums, copy=False)


def _meat(estimate: Estimate, power: float, raw: bool, block: Block, backend: Backend) -> Array:
    """For each target, `Σ (share · residual)² · uuᵀ`. If `raw`, `[root, X]` stands for u."""
    xp, errors, products = backend.xp, block.errors, []
    rows, k = block.X if raw else block.coordinates(), errors.shape[1]
    if power:
        errors = errors / room_left(estimate, backend.row_squares(rows), backend)[:, None] ** power
    for target in range(k):
        scores = rows if target == k - 1 else xp.asarray(rows, copy=True)
        backend.scale_rows(scores, errors[:, target : target + 1])
        product = backend.gram(scores)
        if raw:
            first = block.root * errors[:, target : target + 1]
            top = xp.concat([backend.gram(first), backend.cross(first, scores)], axis=1)
            product = xp.concat([top, xp.concat([top[:, 1:].mT, product], axis=1)])
        products.append(product)
    return xp.stack(products)


def _merge(first: _Sums, second: _Sums, *, copy: bool = True) -> _Sums:
    """Dask may use `first` again. A stream does not, and cannot afford a copy for each batch."""
    if len(first.clusters) != len(second.clusters):
        raise ValueError("groups must have as many labels a row in every batch.")
    clusters = deepcopy(first.clusters) if copy else first.clusters
    for mine, theirs in zip(clusters, second.clusters, strict=True):
        mine.absorb(theirs)
    return _Sums(add_up(first.totals, second.totals), first.meat + second.meat, clusters)


def _clustered(estimate: Estimate, clusters: list[ClusterSums]) -> Covariances:
    """Two-way is by the first, plus by the second, minus by both."""
    n_groups = tuple(sums.count for sums in clusters[:2])
    if min(n_groups) < 2:
        raise ValueError("cov='cluster' needs at least two groups with rows of positive weight.")
    to_coordinates = _to_coordinates(estimate)
    total = sum(
        sign * sums.count / (sums.count - 1) * sums.products(to_coordinates)
        for sign, sums in zip((1, 1, -1), clusters, strict=False)
    )
    matrices = np.asarray(total) * (estimate.digest.n_rows - 1) / estimate.df_resid
    return Covariances("cluster", matrices, min(n_groups) - 1, n_groups)
