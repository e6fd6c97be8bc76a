"""Least squares and ridge from a triangular factor R.

Least squares is back substitution in `RW = C`. Ridge is `W = PPᵀRᵀC`, for a P with
`PPᵀ = (RᵀR + α·diag(roots²))⁻¹`. For many alphas, P is rotated so that it makes both terms
diagonal, as in the generalised SVD. See Golub and Van Loan, Matrix Computations, 5.3 and 6.1.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._backends import Array, Backend, Floats
from ..._digest import Centred, Digest, compress
from ..problem import Problem
from ..solution import Convergence
from .base import Direct, Fits
from .inverse import Inverse, invert, penalised_whitener

# A spectrum's rounding is magnified by the ratio of an alpha to its own, so each serves a band.
_BAND_DECADES = 9
_BATCH_VALUES = 2**18
_MOST_ALPHAS = 256


class Spectrum(NamedTuple):
    """For each alpha of a band, the coefficients are `basis · diag(gains) · loads`."""

    basis: Array
    """p × r, in the user's units."""
    gains: Array
    """r × alphas."""
    loads: Array
    """r × k, in units of `y_scale`."""

    def coordinates(self) -> Iterator[tuple[int, Array]]:
        """`diag(gains) · loads` for a few alphas at a time, side by side, with their number."""
        (r, n_alphas), k = self.gains.shape, self.loads.shape[1]
        size = max(_BATCH_VALUES // (max(r, 1024) * k), 1)
        for start in range(0, n_alphas, size):
            gains = self.gains[:, start : min(start + size, n_alphas)]
            yield gains.shape[1], gains[:, :, None] * self.loads[:, None, :]


def factorise(problem: Problem, backend: Backend) -> tuple[Inverse, Floats]:
    """The inverse of R, and the C that goes with it."""
    R, C, _ = compress(problem.R, problem.C)
    return invert(backend.asarray(R), backend.asarray(problem.rounding), backend), C


class Tall(Direct):
    def fits(self, alphas: Floats) -> Fits:
        problem, backend = self.problem, self.backend
        if len(alphas) > 1:
            parts = [
                backend.to_numpy(spectrum.basis @ backend.xp.permute_dims(part, (1, 0, 2)))
                for spectrum in self.spectra(alphas)
                for _, part in spectrum.coordinates()
            ]
            return Fits(np.concat(parts) * problem.units.y_scale)
        if alphas[0]:
            R, C = backend.asarray(problem.R), backend.asarray(problem.C)
            P, fitted = self._whitener(R, self.scaled_roots(alphas))
            W = P @ (P.mT @ (R.mT @ C) if fitted is None else fitted.mT @ C)
            return Fits(problem.coef(backend.to_numpy(W))[None])
        inverse, C = factorise(problem, backend)
        coef = problem.coef(backend.to_numpy(inverse.solve(backend.asarray(C), backend)))
        collinear = (
            inverse.collinear and np.flatnonzero(problem.units.usable)[inverse.collinear].tolist()
        )
        return Fits(coef[None], rank=inverse.rank, collinear=collinear)

    def errors(self, alphas: Floats, held_out: Centred) -> tuple[Floats, Convergence]:
        """Without forming the coefficients, which for many targets would be most of the work."""
        problem, backend, xp = self.problem, self.backend, self.backend.xp
        if not isinstance(held_out, Digest):
            return super().errors(alphas, held_out)
        own = problem.rows
        y_scale = problem.units.y_scale
        x_gap = held_out.x_mean
        y_gap = held_out.y_mean
        if problem.fit_intercept:
            x_gap, y_gap = held_out.gaps_from(own.x_centre, own.y_centre)
            x_gap, y_gap = x_gap - own.x_offset, y_gap - own.y_offset
        R = backend.asarray(np.vstack([x_gap, held_out.R]))
        C = backend.asarray(np.vstack([y_gap, held_out.C]) / y_scale)
        squares = []
        for spectrum in self.spectra(alphas):
            rows = R @ spectrum.basis
            for count, part in spectrum.coordinates():
                misses = rows @ xp.reshape(part, (part.shape[0], count * C.shape[1]))
                misses = xp.reshape(misses, (C.shape[0], count, C.shape[1]))
                misses -= C[:, None, :]
                misses = xp.reshape(misses, (C.shape[0], -1)).mT
                squares.append(backend.row_dots(misses, misses))
        errors = np.sqrt(backend.to_numpy(xp.concat(squares))).reshape(len(alphas), -1)
        return np.hypot(errors * y_scale, held_out.rmse), Convergence()

    def spectra(self, alphas: Floats) -> Iterator[Spectrum]:
        """One for each band of `alphas`, in their order."""
        bands = (
            np.abs(np.log10(alphas) - np.log10(alphas[0])) // _BAND_DECADES if alphas[0] else alphas
        )
        for band in np.split(alphas, 1 + np.flatnonzero(np.diff(bands))):
            yield from self._spectra(band)

    def _spectra(self, alphas: Floats) -> Iterator[Spectrum]:
        """Whitening at one alpha first keeps the eigenproblem well scaled, in any units."""
        problem, backend, xp = self.problem, self.backend, self.backend.xp
        middle = np.sqrt(alphas[0]) * np.sqrt(alphas[-1])
        R = backend.asarray(problem.R)
        P, fitted = self._whitener(R, roots := self.scaled_roots(middle))
        fitted = R @ P if fitted is None else fitted
        rotation = xp.linalg.eigh(fitted.mT @ fitted)[1]
        basis, fitted = P @ rotation, fitted @ rotation
        penalised = basis * backend.asarray(roots[problem.units.usable, None])
        of_fit, of_penalty = (xp.sum(part * part, axis=0)[:, None] for part in (fitted, penalised))
        basis = backend.asarray(problem.with_unseen_levels(problem.coef(backend.to_numpy(basis))))
        loads = fitted.mT @ backend.asarray(problem.C / problem.units.y_scale)
        for start in range(0, len(alphas), _MOST_ALPHAS):
            ratios = backend.asarray(alphas[start : start + _MOST_ALPHAS] / (middle or 1))
            yield Spectrum(basis, 1 / (of_fit + of_penalty * ratios), loads)

    def _whitener(self, R: Array, roots: Floats) -> tuple[Array, Array | None]:
        backend, usable = self.backend, self.problem.units.usable
        rounding = backend.asarray(self.problem.rounding)
        return penalised_whitener(R, backend.asarray(roots[usable]), rounding, backend)
