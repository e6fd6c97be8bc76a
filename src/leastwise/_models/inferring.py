"""What the estimators with standard errors share: fixed effects, and the summary."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from functools import partial

import numpy as np
from sklearn.utils.metaestimators import available_if

from .._backends import reopen
from .._data import (
    Encoding,
    Intake,
    Layout,
    Outcome,
    Part,
    Roles,
    Source,
    UserData,
    as_keys,
    group_arguments,
    group_names,
    rows_or_batches,
)
from .._digest import Accumulator, Digest, read_digest
from .._inference import Estimate, Request, other_rows, summarise_fit
from .._panel import Absorbed, absorb
from .._reports import Summary
from .._solvers import Problem, Solution
from .base import State, StreamingModel, describe, parameters, within_n_jobs
from .checks import check_lags, check_level
from .on_digest import NO_DIGEST, Kept


def is_unconstrained(model: object) -> bool:
    if getattr(model, "positive", False):
        raise AttributeError("With positive=True, the usual standard errors would mislead.")
    return True


@parameters
class InferringModel(StreamingModel):
    _: KW_ONLY
    absorb: UserData = None

    @available_if(is_unconstrained)  # type: ignore[untyped-decorator]
    @within_n_jobs
    def summary(
        self,
        X: UserData = None,
        y: UserData = None,
        sample_weight: UserData = None,
        *,
        cov: str = "classical",
        groups: UserData = None,
        lags: int | None = None,
        level: float = 0.95,
        target: str | Sequence[str] | None = None,
        features: Sequence[str] | None = None,
        weight: str | None = None,
    ) -> Summary | list[Summary]:
        """Standard errors, tests and intervals: a `Summary`, or a list with one for each target.

        Parameters
        ----------
        X, y, sample_weight : optional
            The rows that were fitted, which any `cov` but "classical" reads again.
            Without y, X is a stream of batches.
        cov : "classical", "HC0", "HC1", "HC2", "HC3", "cluster" or "HAC"
        groups : optional
            For "cluster", a label for each row or the name of a column. A pair of either, or two
            columns, clusters two ways. In a stream of tuples, they come after the weights. For
            "HAC", each row's time, which gives Driscoll and Kraay's errors.
        lags : int, optional
            For "HAC". By default ⌊4·(periods/100)^(2/9)⌋.
        level : float, default=0.95
            Of the confidence intervals.
        target, features, weight
            As for `fit_batches`.

        Examples
        --------
        >>> import leastwise as lw
        >>> model = lw.LinearRegression().fit([[0], [1], [2], [3]], [1, 3, 3, 5])
        >>> model.summary().stderr.round(3)
        array([0.529, 0.283])
        """
        level, lags, source = check_level(level), check_lags(lags), None
        intake, roles = self._predictor().intake, self._state().get("_instruments_")
        if X is not None:
            intake = intake._replace(like=roles.layout, ignored=()) if roles else intake
            source = rows_or_batches(
                X, y, sample_weight, groups, Roles(target, features, weight), intake
            )
        elif not (y is None and sample_weight is None and groups is None):
            raise TypeError("y, sample_weight and groups are used only with X.")
        names = group_names(group_arguments(groups))
        summaries = self._summarise(*self._estimate(source), cov, lags, level, names)
        return summaries if len(summaries) > 1 else summaries[0]

    @abstractmethod
    def _fit_whole(self, source: Source) -> Absorbed | None:
        """Fit, and give the rows without their effects, if there are any."""

    @property
    def _absorbs(self) -> bool:
        return bool(as_keys("absorb", self.absorb))

    def _refuse_effects(self, cause: str) -> None:
        if self._absorbs:
            raise ValueError(f"absorb has to read the rows more than once. {cause}: use fit.")

    def _intake(self, like: Layout | None = None) -> Intake:
        return super()._intake(like)._replace(absorb=as_keys("absorb", self.absorb))

    def _accept_whole(
        self,
        solution: Solution,
        outcome: Outcome[Digest],
        absorbed: Absorbed | None,
        has_references: bool,
        kept: State,
    ) -> None:
        """The outcome's digest has the instruments too, which `solution` does not."""
        digest, roles, fit_intercept = (
            outcome.value,
            kept.get("_instruments_"),
            bool(self.fit_intercept),
        )
        is_regressor = np.ones(len(digest.x_mean), bool) if roles is None else ~roles.is_instrument
        layout = digest.layout if roles is None else roles.regressors
        options = {
            "has_references": has_references,
            "fit_intercept": fit_intercept or bool(absorbed),
        }
        encoding = Encoding.of(layout, digest.x_mean[is_regressor], **options)
        if digest.n_rows > digest.layout.n_features:
            kept["_kept_"] = Kept(Accumulator(digest.layout, (digest,)))
        if absorbed is not None:
            is_lost = (absorbed.varied & ~Problem.of(digest, True).units.usable)[is_regressor]
            lost = np.flatnonzero(is_lost & encoding.is_shown).tolist()
            rank, coef = (
                replace(solution.rank, unresolved=(), absorbed=lost),
                np.zeros((len(is_regressor), digest.layout.n_targets)),
            )
            coef[is_regressor] = encoding.whole(
                encoding.shown(solution.coef, solution.intercept, True)[0]
            )
            kept["effects_"], intercept = absorbed.effects(coef)
            convergence = (
                solution.convergence
                if not absorbed.convergence.stopped_short
                else absorbed.convergence
            )
            solution, kept["_panel_"] = (
                Solution(coef[is_regressor], intercept, rank, convergence),
                absorbed.panel,
            )
        self._accept_encoded(
            solution,
            outcome,
            encoding,
            kept | describe(digest.layout, outcome.backend_name, tuple(kept.get("effects_", ()))),
        )

    def _fit_and_summarise(
        self, source: Source, cov: str, lags: int | None, level: float, names: Sequence[str]
    ) -> list[Summary]:
        """The effects are solved only once."""
        lags, absorbed = check_lags(lags), self._fit_whole(source)
        if cov == "classical" and not source.has_groups and "_kept_" in vars(self):
            return self._summarise(*self._estimate(None), cov, lags, level, ())
        return self._summarise(*self._estimate(source, absorbed), cov, lags, level, tuple(names))

    def _estimate(
        self, rows: Source | None, absorbed: Absorbed | None = None
    ) -> tuple[Estimate, Source | None]:
        """And the rows as inference is to read them."""
        predictor, state = self._predictor(), self._state()
        backend, encoding = reopen(state["_fitted_"].backend_key), predictor.encoding
        panel, roles = state.get("_panel_"), state.get("_instruments_")
        layout = roles.layout if roles else encoding.layout
        if panel is not None and rows is not None:
            absorbed = absorbed or absorb(
                rows.mapped(partial(_within, layout)) if rows.can_reread else rows
            )
            rows, digest = absorbed.source, absorbed.digest.value
            if absorbed.panel[1:4] != panel[1:4] or not np.allclose(
                absorbed.panel.y_sd, panel.y_sd, 1e-4, 0
            ):
                raise other_rows("their levels, weights or targets differ")
        elif "_kept_" in state:
            digest = state["_kept_"].rows.total(backend)
        elif rows is not None and rows.can_reread:
            digest = read_digest(rows).value.matched_to(layout)
        else:
            raise ValueError(
                f"{NO_DIGEST} Pass X and y to summary, or fit with fit_digest(lw.digest(X, y))."
            )
        coef, fit_intercept = encoding.whole(predictor.coef), state["_fitted_"].fit_intercept
        return Estimate(
            digest, encoding, coef, predictor.intercept, fit_intercept, backend, panel, roles
        ), rows

    def _summarise(
        self,
        estimate: Estimate,
        rows: Source | None,
        cov: str,
        lags: int | None,
        level: float,
        group_names: tuple[str, ...],
    ) -> list[Summary]:
        predictor, layout = self._predictor(), estimate.digest.layout
        places = [
            j
            for j in range(layout.n_features + len(predictor.effects))
            if j not in predictor.effects
        ]
        names = layout.feature_names if layout.columns is not None else [f"x{j}" for j in places]
        predictors = [predictor.of_target(j).predict for j in range(layout.n_targets)]
        return summarise_fit(
            estimate, rows, Request(cov, lags, level, group_names, names or [], predictors)
        )


def _within(layout: Layout, part: Part) -> Part:
    return part._replace(data=part.data.within(layout))
