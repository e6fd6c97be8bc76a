"""The sandwich covariance for errors that are correlated within clusters.

The meat is `Σ ssᵀ` over the clusters' scores `s = Σ share · residual · u`. Two-way clustering adds
those by each label and subtracts that by both. See Cameron, Gelbach and Miller (2011).
"""

from typing import NamedTuple

import numpy as np

from .._backends import Array, Floats, Shifted, check_memory
from .._data import Grouping, GroupSums, LabelledSums, Part, SparseTable, as_groupings
from .._digest import column_norms
from .covariances import Covariance, Variance, blind_parameters, root_of, tied_products, unit_rows
from .residuals import Residuals, Totals, read_residuals


class Clustered(Covariance[tuple[Array, ...]]):
    """The sums are the tied rows' products, and then each grouping's weights and scores."""

    name = "cluster"

    class Meat(NamedTuple):
        n_groups: int
        products: Floats
        """For each target."""
        lags: int | None = None

    def read(self, part: Part) -> tuple[Totals, tuple[Array, ...]]:
        data, backend, groupings = part.data, part.backend, self._groupings(part)
        n_groups = sum(len(it.labels) for it in groupings)
        width = 1 + data.X.n_columns
        what = (
            f"sums of {width:,} columns in {n_groups:,} clusters for {data.Y.n_columns:,} target(s)"
        )
        needed = 8 * n_groups * (4 * width * data.Y.n_columns)
        check_memory(needed, what, "Use fewer clusters, features or targets", backend)

        def sums(block: Residuals) -> tuple[Array, ...]:
            return tied_products(block), *(_scores(block, grouping) for grouping in groupings)

        totals, (tied, *scores) = read_residuals(
            self.estimate, data, backend, sums, result_values=n_groups * width * data.Y.n_columns
        )
        pairs = zip(groupings, scores, strict=True)
        return totals, (
            tied,
            *(GroupSums((LabelledSums(it.labels, backend.to_numpy(own)),)) for it, own in pairs),
        )

    def finish(self, sums: tuple[Array, ...], least: Floats) -> list[Variance]:
        tied = sums[0]
        meats = [self._meat(scores) for scores in sums[1:]]
        n_groups = tuple(meat.n_groups for meat in meats[:2])
        if min(n_groups) < 2:
            raise ValueError(
                f"cov={self.name!r} needs at least two groups with rows of positive weight."
            )
        n_rows, df = self.freedom.n_rows, self.freedom.residual
        # With effects, the correction is fixest's. Without, it is that of statsmodels and Stata.
        counts = [min(n_groups) if self.estimate.panel else meat.n_groups for meat in meats]
        terms = (
            sign * count / (count - 1) * (n_rows - 1) / df * meat.products
            for sign, count, meat in zip((1, 1, -1), counts, meats, strict=False)
        )
        total = np.sum(list(terms), axis=0)
        if self.estimate.panel:  # the constant belongs to the effects, and must not be repaired
            total[:, 0] = total[:, :, 0] = 0
        variances = []
        for target, (matrix, floor) in enumerate(zip(total, least.tolist(), strict=True)):
            is_blind = np.any(
                [
                    blind_parameters(
                        self.estimate, (n_rows * products + tied)[target], floor, count - 1
                    )
                    for count, products, _ in meats[:2]
                ],
                axis=0,
            )
            repaired = bool(np.linalg.eigvalsh(matrix).min(initial=0) < -floor / df)
            root = root_of(self._repaired(matrix) if repaired else matrix)
            variances.append(
                Variance(
                    root, min(n_groups) - 1, floor / df, is_blind, n_groups, repaired, meats[0].lags
                )
            )
        return variances

    def _groupings(self, part: Part) -> list[Grouping]:
        is_dense = not (isinstance(part.data.X, SparseTable) or part.data.layout.categories)
        groupings = as_groupings(part.groups, part.data, device=part.backend if is_dense else None)
        if len(groupings) not in (1, 2):
            raise ValueError(
                f"cov='cluster' needs groups, with one or two labels a row, not {len(groupings)}."
            )
        return (
            groupings
            if len(groupings) == 1
            else [*groupings, groupings[0].crossed_with(groupings[1], part.backend)]
        )

    def _meat(self, scores: GroupSums) -> "Clustered.Meat":
        sums, to_u = scores.total().sums, self.estimate.to_u
        products = np.zeros((len(self.estimate.rmse), to_u.shape[1], to_u.shape[1]))
        for start in range(0, len(sums), 4096):
            chunk = sums[start : start + 4096, 1:]
            in_u = chunk.reshape(len(chunk), len(products), -1).swapaxes(0, 1) @ to_u
            products += in_u.mT @ in_u
        return self.Meat(int(np.count_nonzero(sums[:, 0])), products)

    def _repaired(self, matrix: Floats) -> Floats:
        """With the negative eigenvalues of the parameters' own covariance raised to 0.

        Units that lie very far apart would leave those to rounding, so they are brought closer.
        """
        coordinates = self.estimate.coordinates
        norms = column_norms((rows := coordinates.to_parameters()).T)
        sizes = np.maximum(norms / norms.max(), 1e-6)
        rows = unit_rows(rows) * sizes[:, None]
        values, vectors = np.linalg.eigh(rows @ matrix @ rows.T)
        added = vectors[:, values < 0] * np.sqrt(-values[values < 0]) * (norms / sizes)[:, None]
        added = coordinates.from_parameters(added)
        return np.asarray(matrix + added @ added.T)


def _scores(block: Residuals, grouping: Grouping) -> Array:
    """For each cluster: its share of the weight, and each target's `Σ share·residual·[1, x]`."""
    backend, codes = block.backend, grouping.of(block.rows)
    weights = backend.group_sums([Shifted.as_is(block.shares)], None, codes)[:, 1:]
    factors = block.shares * block.errors
    scores = [
        backend.group_sums(block.block.features, factors[:, j : j + 1], codes)
        for j in range(factors.shape[1])
    ]
    return backend.xp.concat([weights, *scores], axis=1)
