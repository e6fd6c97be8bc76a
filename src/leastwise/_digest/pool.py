"""Digests of disjoint rows, any of which can be added up quickly."""

from collections.abc import Sequence
from functools import cached_property, reduce
from operator import add

import numpy as np

from .._backends import Backend, Moments
from .._data import Shift, add_up
from .build import assemble
from .factor import cholesky_factor
from .moments import MOST_INFLATION
from .record import Digest
from .spread import Spread

# Under this many features, a QR for each `+` is as quick.
_FEW_FEATURES = 24


class Pool:
    """`+` takes a QR each time. Normal equations add freely, and serve if well conditioned."""

    def __init__(self, digests: Sequence[Digest], backend: Backend) -> None:
        self.digests, self._backend = digests, backend

    def total(self, members: Sequence[int]) -> Digest:
        digests = [self.digests[number] for number in members]
        p = digests[0].layout.n_features
        with self._backend.activate(p):
            if _FEW_FEATURES <= p < sum(len(d.R) for d in digests) // 2:
                return self._by_equations(members, digests) or Digest.total(digests)
            return Digest.total(digests)

    def _by_equations(self, members: Sequence[int], digests: list[Digest]) -> Digest | None:
        moments = reduce(add_up, (self._moments[number] for number in members))
        result = cholesky_factor(moments, self._backend)
        # These digests have rounding of their own, so they get a tenth of what rows get.
        if result is None or not (
            result.inflation.max() <= MOST_INFLATION[np.float64] / 10 and result.unexplained > 1e-6
        ):
            return None
        eps = np.max([np.concat([d.eps, d.y_eps]) for d in digests], axis=0)
        digest = assemble(result.factor, self._shift, moments, eps, digests[0].layout)
        # A column that varies only between other digests has lost all its digits in centring.
        offset, sd = np.abs(digest.x_offset), digest.x_sd
        return digest if np.all(offset <= 10 * sd) else None

    @cached_property
    def _spread(self) -> Spread:
        return reduce(add, map(Spread.of, self.digests))

    @cached_property
    def _shift(self) -> Shift:
        spread, p = self._spread, len(self._spread.eps)
        scales = np.divide(1, spread.sd, out=np.ones_like(spread.sd), where=spread.sd > 0)
        return Shift(
            spread.mean[:p],
            spread.mean[p:],
            np.float64,
            scales[:p],
            scales[p:],
            spread.weight**-0.5,
        )

    @cached_property
    def _moments(self) -> list[Moments]:
        return [self._moments_of(digest) for digest in self.digests]

    def _moments_of(self, digest: Digest) -> Moments:
        """Those of the rows `[1, mean]` and `[0, R]`, which stand for the digest's own."""
        backend, shift = self._backend, self._shift
        root = np.sqrt(digest.weight / self._spread.weight)
        A = np.zeros((len(digest.R) + 1, digest.layout.n_features + 1))
        A[0, 0], A[0, 1:] = 1, (digest.x_centre - shift.x_centre) + digest.x_offset
        A[1:, 1:] = digest.R
        A *= root * np.r_[1, shift.x_scale]
        Y = np.vstack([(digest.y_centre - shift.y_centre) + digest.y_offset, digest.C])
        Y *= root * shift.y_scale
        squares = np.einsum("ij,ij->j", Y, Y) + (digest.rmse * root * shift.y_scale) ** 2
        A, Y = map(backend.asarray, (A, Y))
        products = backend.to_numpy(backend.xp.concat([A.mT @ A, A.mT @ Y], axis=1))
        return Moments(products, squares, digest.n_rows, digest.log_weight)
