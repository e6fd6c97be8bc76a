"""Ridge's error on each row when that row is left out: its residual over 1 − its leverage."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from .._backends import Array, Backend, Block, Floats, Indices
from .._data import Dataset, RowReader, add_up
from .._digest import (
    LEAST_ROOM,
    Centred,
    Digest,
    LoneRows,
    Shares,
    centred_rows,
    check_factor_fits,
    column_norms,
    digest_dataset,
    sparse_rows,
)
from .._solvers import Direct, Penalty, Problem, Spectrum, Tall, Wide, place_for, stays_sparse
from .ridge_path import RidgePath

_FOLDS_INSTEAD = "Leave-one-out needs that factor: pass cv=5, or use fewer features"


class LeaveOneOut(RidgePath):
    def __init__(
        self, data: Dataset, rows: Centred, penalty: Penalty, fit_intercept: bool, backend: Backend
    ) -> None:
        super().__init__(rows, penalty.resolved(rows), fit_intercept, place_for(rows, backend))
        self.data, self._reading_backend = data, backend

    @staticmethod
    def of(data: Dataset, penalty: Penalty, fit_intercept: bool, backend: Backend) -> "LeaveOneOut":
        """Leverages need a factor, of the features or of the rows, even for sparse data."""
        n_rows, p = data.n_rows, data.X.n_columns
        check_factor_fits(min(n_rows, p), min(n_rows, p), backend, _FOLDS_INSTEAD)
        if n_rows > p + 1:
            rows: Centred = digest_dataset(data, backend, in_float64=True)
            if rows.n_rows > p + 1:
                return _ByRereading(data, rows, penalty, fit_intercept, backend)
        if stays_sparse(data, backend):
            rows = sparse_rows(data)
        else:
            check_factor_fits(n_rows, p, backend, _FOLDS_INSTEAD, copies=1 + (not fit_intercept))
            with backend.activate():
                rows = centred_rows(data, compressed=False)
        if rows.n_rows < 2:
            raise ValueError("Leaving one row out needs two, but the data has n_samples=1.")
        return _ByDuals(data, rows, penalty, fit_intercept, backend)

    @abstractmethod
    def left_out_errors(self, alphas: Floats, each: Floats | None = None) -> Floats:
        """Each alpha's root mean squared error for each target.

        `each` is of shape (rows, k, alphas), and gets the truth minus the prediction.
        """


class _ByDuals(LeaveOneOut):
    """Wide data can fit every row, and then residual and 1 − leverage would both be rounding."""

    def left_out_errors(self, alphas: Floats, each: Floats | None = None) -> Floats:
        shares, found = Shares.of(self.data), list[Floats]()
        for solver, some in self.solvers(alphas):
            assert isinstance(solver, Wide)
            for alpha in some:
                errors = solver.left_out_errors(alpha)
                if each is not None:
                    rows = slice(None) if shares.kept is None else shares.kept
                    each[rows, :, len(found)] = errors / np.sqrt(shares.shares)[:, None]
                found.append(column_norms(errors))
        return np.stack(found)

    def _solver(self, problem: Problem, roots: Floats | None) -> Direct:
        shares, rows = np.sqrt(Shares.of(self.data).shares), problem.rows
        if problem.fit_intercept:
            return Wide(problem, roots, self.backend, null=shares)
        if isinstance(rows, Digest):  # the means go back into the rows, and not into a row more
            R, C = rows.R + np.outer(shares, rows.x_mean), rows.C + np.outer(shares, rows.y_mean)
            problem = replace(problem, rows=replace(rows, R=R, C=C), fit_intercept=True)
        return Wide(problem, roots, self.backend)


class _ByRereading(LeaveOneOut):
    def left_out_errors(self, alphas: Floats, each: Floats | None = None) -> Floats:
        found: list[Floats] = []
        for solver, some in self.solvers(alphas):
            assert isinstance(solver, Tall)
            for spectrum in solver.spectra(some):
                own = slice(start := sum(map(len, found)), start + spectrum.gains.shape[1])
                found.append(
                    self._read(spectrum, alphas[own], None if each is None else each[..., own])
                )
        return np.concat(found)

    def _solver(self, problem: Problem, roots: Floats | None) -> Direct:
        return Tall(problem, roots, self.backend)

    def _read(self, spectrum: Spectrum, alphas: Floats, each: Floats | None) -> Floats:
        problem, digest = self.problem, self.problem.rows
        reader = RowReader(self.data, digest.centring(problem.fit_intercept), self._reading_backend)
        backend, xp, y_scale = reader.backend, reader.backend.xp, problem.units.y_scale
        basis, *rest = map(self.backend.to_numpy, spectrum)
        spectrum = Spectrum(basis, *map(backend.asarray, rest))
        k = len(y_scale)
        x_gap, y_gap = (gap * problem.fit_intercept for gap in digest.gaps_from(*reader.shift[:2]))
        to_basis = np.vstack([-x_gap @ basis, basis])
        y_gap = backend.asarray(y_gap)
        y_unit = backend.asarray(y_scale)

        def squares(rows: slice) -> tuple[Array, list[int]]:
            """Arrays here have the rows along their last axis."""
            block = reader.block(rows)
            U = backend.project(block.features, to_basis).mT
            Y = ((backend.form(Block(block.targets, []))[0] - y_gap) / y_unit).mT
            shares = 1 / digest.weight
            if block.weights is not None:
                shares = xp.astype(block.weights.mT, xp.float64) / digest.weight
                U, Y = xp.where(shares > 0, U, 0.0), xp.where(shares > 0, Y, 0.0)
            room = 1 - shares * (float(problem.fit_intercept) + spectrum.gains.mT @ (U * U))
            factors, lone = 1 / room, []
            if xp.min(room) < LEAST_ROOM[np.float64]:
                is_lone = xp.min(room, axis=0) < LEAST_ROOM[np.float64]
                factors = xp.where(is_lone, 0.0, factors)
                lone = (rows.start + np.flatnonzero(backend.to_numpy(is_lone))).tolist()
            sums, start = [], 0
            for count, part in spectrum.coordinates():
                fits = xp.reshape(part, (part.shape[0], count * k)).mT @ U
                errors = xp.reshape(fits, (count, k, U.shape[1]))
                errors -= Y
                errors *= factors[start : start + count, None, :]
                if each is not None:
                    each[rows, :, start : start + count] = (
                        -backend.to_numpy(errors).T * y_scale[:, None]
                    )
                errors = xp.reshape(errors, (count * k, U.shape[1]))
                start = start + count
                sums.append(
                    backend.row_dots(errors if block.weights is None else errors * shares, errors)
                )
            return xp.concat(sums) * (shares if block.weights is None else 1), lone

        n_made = 2 * basis.shape[1] + 2 * len(alphas) + 2 * k
        sums, lone = reader.reduce(
            squares, add_up, new_columns=n_made, result_values=16 * basis.size
        )
        total = backend.to_numpy(sums).reshape(-1, k)
        if lone:
            total = total + self._refit(np.array(lone), alphas, each)
        return np.asarray(np.sqrt(total) * y_scale)

    def _refit(self, rows: Indices, alphas: Floats, each: Floats | None) -> Floats:
        """The squared errors of rows for which 1 − leverage cancels, by fitting without each."""
        lone = LoneRows.set_apart(self.data, rows, self._reading_backend)
        problem = self.problem
        # The penalty stays what it is for all the rows, even if it is standardised.
        factors = (self.roots * problem.units.scale) ** 2
        total = np.zeros((len(alphas), 1))
        for number, row in enumerate(rows.tolist()):
            others = RidgePath(
                lone.without(number), Penalty(factors), problem.fit_intercept, self.backend
            )
            coefs = others.problem.with_unseen_levels(others.coefs(alphas)[0])
            errors = lone.Y[number] - lone.X[number] @ coefs - others.problem.intercept(coefs)
            if each is not None:
                each[row] = errors.T
            total = (
                total
                + lone.weights[number] / problem.rows.weight * (errors / problem.units.y_scale) ** 2
            )
        return total
