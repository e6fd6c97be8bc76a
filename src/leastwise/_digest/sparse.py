"""Sparse rows that are centred and weighted only as they are multiplied."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import scipy.sparse

from .._backends import Floats
from .._data import row_view

# Centring after a product magnifies its rounding by mean / sd.
_MOST_DISTANCE = 30
_LEAST_PIECE_VALUES = 2**17


@dataclass(frozen=True, eq=False)
class SparseRows:
    """`roots · (X − centre)`, on the host. X is a float64 CSR or CSC array, without duplicates."""

    X: Any
    roots: Floats
    centre: Floats
    norms: Floats
    """Of each column."""
    removed: Floats
    """What has been subtracted from each column of X, and is no part of `centre`."""

    @classmethod
    def centred(cls, X: Any, shares: Floats) -> Self:
        rows = cls._about_the_mean(X, shares, np.zeros(X.shape[1]))
        if not (far := np.abs(rows.centre) > _MOST_DISTANCE * rows.norms).any():
            return rows
        # Such columns have hardly any zeros, so shifting them adds few values.
        heaviest = int(shares.argmax())
        removed = np.where(far, X[heaviest : heaviest + 1].toarray()[0], 0.0)
        return cls._about_the_mean(_plus_row(X, -removed), shares, removed)

    @classmethod
    def _about_the_mean(cls, X: Any, shares: Floats, removed: Floats) -> Self:
        mean, squares, sizes = shares @ X, shares @ _with_values(X, X.data * X.data), np.float64(1)
        if not np.all((squares < 1e280) & ((squares > 1e-280) | (mean == 0))):
            sizes = np.maximum(abs(X).max(axis=0).toarray().ravel(), np.finfo(np.float64).tiny)
            squares = shares @ (X @ scipy.sparse.diags_array(1 / sizes)).power(2)
        norms = sizes * np.sqrt(np.maximum(squares - (mean / sizes) ** 2, 0))
        return cls(X, np.sqrt(shares), mean, norms, removed)

    def uncentred(self) -> Self:
        centre = -self.removed
        return replace(self, centre=centre, norms=np.hypot(self.norms, self.centre - centre))

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape  # type: ignore[no-any-return]

    def __matmul__(self, W: Floats) -> Floats:
        return np.asarray((self.X @ W - self.centre @ W) * self.roots[:, None])

    def __getitem__(self, key: tuple[slice, Any]) -> Self:
        """All rows of some columns."""
        centre, norms, removed = (part[key[1]] for part in (self.centre, self.norms, self.removed))
        return type(self)(self._by_columns[key], self.roots, centre, norms, removed)

    @cached_property
    def _by_columns(self) -> Any:
        return self.X.tocsc()

    def formed(self) -> Floats:
        return np.asarray((self.X.toarray() - self.centre) * self.roots[:, None])

    def gram(self, factors: Floats) -> Floats:
        """Of the columns times `factors`."""
        scaled = scipy.sparse.diags_array(self.roots) @ self.X @ scipy.sparse.diags_array(factors)
        mean, centre = self.roots @ scaled, self.centre * factors
        gram = (scaled.T @ scaled).toarray() - np.outer(mean, mean)
        return np.asarray(gram + np.outer(mean - centre, mean - centre))

    def pieces(self, most: int) -> Iterator[tuple[slice, Any]]:
        """Runs of rows with about as many values each. A CSC array stays whole."""
        n_rows, X = self.shape[0], self.X
        if X.format != "csr" or (count := min(most, X.nnz // _LEAST_PIECE_VALUES)) < 2:
            yield slice(0, n_rows), X
            return
        edges = np.searchsorted(X.indptr, np.arange(count) * (X.nnz // count)).tolist()
        for start, stop in pairwise([*edges, n_rows]):
            yield slice(start, stop), row_view(X, start, stop)


def _with_values(X: Any, values: Floats) -> Any:
    return type(X)((values, X.indices, X.indptr), shape=X.shape)


def _plus_row(X: Any, row: Floats) -> Any:
    ones = scipy.sparse.csr_array(np.ones((X.shape[0], 1)))
    return X + ones @ scipy.sparse.csr_array(row[None, :])
