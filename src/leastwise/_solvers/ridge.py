"""Ridge: minimise `Σ weight·error² + alpha·Σ factor·coef²`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._backends import Array, Backend, Floats
from .._digest import Digest
from .dual import Dual
from .elastic_net import ElasticNetPath
from .inverse import penalised_whitener
from .iterated import solve_by_iterating
from .normal_equations import solve_normal_equations
from .penalty import HEAVIEST, Penalty
from .positive import solve_positive
from .solution import Solution, Steps
from .standardise import Standardised, standardise

# A spectrum's rounding is magnified by the ratio of an alpha to its own, so each serves a band.
_BAND_DECADES = 9
_BATCH_VALUES = 2**18


def solve_ridge(
    digest: Digest, backend: Backend, *, alpha: Floats, penalty: Penalty, fit_intercept: bool
) -> Solution:
    """`alpha` has one value, or one for each target."""
    k = digest.layout.n_targets
    if len(alpha) not in (1, k):
        raise ValueError(f"alpha has {len(alpha)} values, but y has {k} target(s).")
    if len(alpha) == 1:
        with backend.activate(min(digest.R.shape)):
            return _solve(standardise(digest, fit_intercept), float(alpha[0]), penalty, backend)
    coef, intercept, steps = np.empty((digest.layout.n_features, k)), np.empty(k), Steps(1)
    for value in np.unique(alpha):
        targets = np.flatnonzero(alpha == value)
        part = solve_ridge(
            digest.of_targets(targets),
            backend,
            alpha=alpha[targets[:1]],
            penalty=penalty,
            fit_intercept=fit_intercept,
        )
        coef[:, targets], intercept[targets] = part.coef, part.intercept
        steps += part.steps or Steps(1)
    return Solution(coef, intercept, None, steps=steps)


def _solve(problem: Standardised, alpha: float, penalty: Penalty, backend: Backend) -> Solution:
    digest, roots = problem.digest, penalty.l2_roots(problem)
    if not (alpha and roots.any()):
        solve = solve_positive if penalty.positive else solve_normal_equations
        return solve(digest, backend, fit_intercept=problem.fit_intercept)
    alphas, steps = np.array([alpha / digest.weight]), None
    if penalty.positive:
        (coef,), steps = ElasticNetPath(problem, penalty, backend).coefs(alphas, l1_ratio=0)
    elif digest.is_sparse:
        (coef,), steps = solve_by_iterating(problem, _scaled(roots, alphas[:, None]) ** 2, backend)
    elif _is_wide(problem):
        (coef,) = Dual(problem, roots, backend).coefs(alphas, once=True)
    else:
        R, P = _whitened(problem, _scaled(roots, alphas), backend)
        coef = problem.coef(backend.to_numpy(P @ ((R @ P).mT @ backend.asarray(problem.C))))
    return Solution(coef, problem.intercept(coef), None, steps=steps)


def _is_wide(problem: Standardised) -> bool:
    return 0 < len(problem.C) < len(problem.rounding)


def _scaled(roots: Floats, alphas: Floats | float) -> Floats:
    return np.minimum(np.sqrt(alphas) * roots, HEAVIEST)


def _whitened(problem: Standardised, roots: Floats, backend: Backend) -> tuple[Array, Array]:
    R, roots, rounding = map(backend.asarray, (problem.R, roots[problem.usable], problem.rounding))
    return R, penalised_whitener(R, roots, rounding, backend)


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


class RidgePath:
    """Ridge at many alphas. Each is in the units of `solve_ridge`, and over 0."""

    def __init__(self, problem: Standardised, penalty: Penalty, backend: Backend) -> None:
        self.problem, self.backend = problem, backend
        self.roots = penalty.l2_roots(problem)
        self.steps = Steps(1)
        self._dual: Dual | None = None

    @property
    def has_spectrum(self) -> bool:
        return not (self.problem.digest.is_sparse or _is_wide(self.problem))

    def use(self, dual: Dual) -> None:
        """Take coefficients from a dual of the same rows, which has been solved already."""
        self._dual = dual

    def coefs(self, alphas: Floats) -> Floats:
        """Of shape (alphas, p, k)."""
        problem, backend, steps = self.problem, self.backend, Steps(1)
        per_weight = alphas / problem.digest.weight
        if self.has_spectrum:
            parts = [
                backend.to_numpy(spectrum.basis @ backend.xp.permute_dims(part, (1, 0, 2)))
                for spectrum in self.spectra(alphas)
                for _, part in spectrum.coordinates()
            ]
            return np.asarray(np.concat(parts) * problem.y_scale)
        if problem.digest.is_sparse and self._dual is None:
            l2 = _scaled(self.roots, per_weight[:, None]) ** 2
            coef, steps = solve_by_iterating(problem, l2, backend, tolerance=1e-9)
        else:
            self._dual = self._dual or Dual(problem, self.roots, backend)
            coef = self._dual.coefs(per_weight)
        self.steps += steps
        return coef

    def errors(self, alphas: Floats, held_out: Digest) -> Floats:
        """Each alpha's root mean squared error for each target."""
        problem, backend, xp = self.problem, self.backend, self.backend.xp
        if not self.has_spectrum or held_out.is_sparse:
            size = max(32 * _BATCH_VALUES // (max(held_out.R.shape) * len(problem.y_scale)), 1)
            batches = map(self.coefs, np.split(alphas, range(size, len(alphas), size)))
            return np.concat([held_out.errors(coef, problem.intercept(coef)) for coef in batches])
        R, C = held_out.about(problem.digest if problem.fit_intercept else None)
        R, C, squares = backend.asarray(R), backend.asarray(C / problem.y_scale), []
        for spectrum in self.spectra(alphas):
            rows = R @ spectrum.basis
            for count, part in spectrum.coordinates():
                misses = rows @ xp.reshape(part, (part.shape[0], count * C.shape[1]))
                misses = xp.reshape(misses, (C.shape[0], count, C.shape[1]))
                misses -= C[:, None, :]
                misses = xp.reshape(misses, (C.shape[0], -1)).mT
                squares.append(backend.row_dots(misses, misses))
        errors = np.sqrt(backend.to_numpy(xp.concat(squares))).reshape(len(alphas), -1)
        return np.asarray(np.hypot(errors * problem.y_scale, held_out.rmse))

    def spectra(self, alphas: Floats) -> Iterator[Spectrum]:
        """One for each band of `alphas`, which are sorted."""
        bands = np.abs(np.log10(alphas) - np.log10(alphas[0])) // _BAND_DECADES
        for band in np.unique(bands):
            yield self._spectrum(alphas[bands == band])

    def _spectrum(self, alphas: Floats) -> Spectrum:
        """Whitening at one alpha first keeps the eigenproblem well scaled, in any units."""
        problem, backend, xp = self.problem, self.backend, self.backend.xp
        middle = np.sqrt(alphas[0]) * np.sqrt(alphas[-1])
        roots = _scaled(self.roots, middle / problem.digest.weight)
        R, P = _whitened(problem, roots, backend)
        fitted = R @ P
        rotation = xp.linalg.eigh(fitted.mT @ fitted)[1]
        basis, fitted = P @ rotation, fitted @ rotation
        penalised = basis * backend.asarray(roots[problem.usable, None])
        of_fit, of_penalty = (xp.sum(part * part, axis=0)[:, None] for part in (fitted, penalised))
        return Spectrum(
            backend.asarray(problem.coef(backend.to_numpy(basis))),
            1 / (of_fit + of_penalty * backend.asarray(alphas / middle)),
            fitted.mT @ backend.asarray(problem.C / problem.y_scale),
        )
