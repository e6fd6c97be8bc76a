"""The methods that only an unpenalised, unconstrained, exact fit can honestly offer."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal

from sklearn.utils.metaestimators import available_if

from .._backends import Array, choose_backend, get_backend
from .._data import InMemory, Part, Roles, Source, Stream, as_dataset, as_features, rows_or_batches
from .._digest import read
from .._inference import (
    Estimate,
    Influence,
    Summary,
    measure_influence,
    predict_interval,
    summarise_fit,
)
from .on_digest import NO_DIGEST, DigestModel


def _is_unconstrained(model: Any) -> bool:
    if model.positive:
        raise AttributeError("With positive=True, the usual standard errors would mislead.")
    return True


class InferenceModel(DigestModel):
    @available_if(_is_unconstrained)  # type: ignore[untyped-decorator]
    def summary(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        cov: str = "classical",
        groups: Any = None,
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
        cov : "classical", "HC0", "HC1", "HC2", "HC3" or "cluster"
        groups : optional
            For "cluster", a label for each row or the name of a column. A pair of either, or two
            columns, clusters two ways. In a stream of tuples, they come after the weights.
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
        level, layout, source = _check_level(level), self._predictor().layout, None
        if X is not None:
            roles = Roles(target, features, weight, groups)
            source = rows_or_batches(X, y, sample_weight, roles, self.backend, layout)
        elif not (y is None and sample_weight is None and groups is None):
            raise TypeError("y, sample_weight and groups are used only with X.")
        estimate = self._estimate(source)
        summaries = summarise_fit(estimate, cov, source, level)
        return summaries if len(summaries) > 1 else summaries[0]

    @available_if(_is_unconstrained)  # type: ignore[untyped-decorator]
    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        kind: Literal["prediction", "mean"] = "prediction",
        sample_weight: Any = None,
    ) -> tuple[Array, Array]:
        """The lower and upper ends of classical intervals, each in the form that `predict` gives.

        "mean" is for the mean of y at each row, and "prediction" for a new observation there,
        whose weight is `sample_weight` or 1. Where collinearity leaves the mean open, the ends
        are infinite.

        Examples
        --------
        >>> import leastwise as lw
        >>> model = lw.LinearRegression().fit([[0], [1], [2], [3]], [1, 3, 3, 5])
        >>> [end.round(2) for end in model.predict_interval([[1.5]], kind="mean")]
        [array([1.64]), array([4.36])]
        """
        level, predictor, estimate = _check_level(level), self._predictor(), self._estimate(None)
        table = as_features(X, predictor.layout, predictor.owner)
        backend, _ = choose_backend(self.backend, table.place)
        fits = predictor.rows(table)
        lower, upper = predict_interval(estimate, table, fits, sample_weight, kind, level, backend)
        return predictor.shaped(lower, X), predictor.shaped(upper, X)

    @available_if(_is_unconstrained)  # type: ignore[untyped-decorator]
    def influence(self, X: Any, y: Any, sample_weight: Any = None) -> Influence:
        """Leverage, studentised residuals and Cook's distance of the rows that were fitted.

        Examples
        --------
        >>> import leastwise as lw
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 3, 5]
        >>> lw.LinearRegression().fit(X, y).influence(X, y).leverage.round(9)
        array([0.7, 0.3, 0.3, 0.7])
        """
        predictor = self._predictor()
        data = as_dataset(X, y, sample_weight, predictor.layout, predictor.owner)
        backend, _ = choose_backend(self.backend, data.X.place)
        return measure_influence(
            self._estimate(InMemory(Part(data, backend, is_whole=True))), data, backend
        )

    def _estimate(self, rows: Source | None) -> Estimate:
        predictor, seen = self._predictor(), vars(self).get("_seen_")
        backend, _ = choose_backend(self.backend_, get_backend("numpy"))
        if seen is not None:
            digest = seen.rows.total(backend)
        elif rows is not None and not isinstance(rows, Stream):
            digest = read(rows).value
        else:
            raise ValueError(
                f"{NO_DIGEST} Pass X and y to summary, or fit with fit_digest(lw.digest(X, y))."
            )
        return Estimate(digest, predictor.coef, predictor.intercept, self.fit_intercept, backend)


def _check_level(level: Any) -> float:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)
