"""The columns that a formula's terms stand for. Plain ones are passed on as they are."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import narwhals.stable.v2 as nw
import numpy as np

from .._backends import Array, Flags
from .._data import UserData, check_has_columns, is_dask, is_lazy, wrap
from .rows import Frame, as_pandas, as_text, complete_rows, is_rounded_to_float32
from .terms import Parts, Term, column_of, name_of, variables

# How many rows are computed again by themselves, to see that they get the same values.
_CHECKED_ROWS = 5


@dataclass(frozen=True, eq=False)
class Design:
    """From the user's rows to a frame that also has a column for each computed feature."""

    parts: Parts
    specs: list[UserData]
    """formulaic's record of the computed regressors, which holds their levels, knots and means."""
    context: dict[str, object]
    columns: dict[Term, list[str]]
    present: Sequence[str] = ()
    """The columns of the fitted data."""
    unrepeatable: list[str] = field(default_factory=list)
    """Computed features in which a row's value depends on the other rows."""

    @classmethod
    def fitted(
        cls,
        parts: Parts,
        data: UserData,
        weight: str | None,
        groups: list[str],
        context: Mapping[str, object],
    ) -> tuple[Self, UserData]:
        from formulaic.transforms import TRANSFORMS

        extra = [*groups, *([] if weight is None else [weight])]
        terms = [term for role in parts[:5] for term in role]
        if all(column_of(term) == name_of(term) for term in terms) and (
            is_lazy(data) or is_dask(data)
        ):
            return cls(parts, [], {}, {}), data
        frame, names = _as_frame(data), variables(terms)
        known = {name: context[name] for name in names if name in context}
        known = {
            name: it
            for name, it in known.items()
            if name not in frame.columns and (callable(it) or name not in TRANSFORMS)
        }
        check_has_columns("The data", frame.columns, [*extra, *filter(None, map(column_of, terms))])
        design = cls(parts, [], known, {}, frame.columns)
        regressors, computed = [*parts.exogenous, *parts.endogenous], dict[str, Array]()
        for own, beside in (
            (regressors, []),
            (parts.instruments, parts.exogenous),
            (parts.targets, []),
        ):
            if formula := design._to_compute(own, beside, frame):
                used = [it for it in (*names, *extra) if it in frame.columns]
                is_used = complete_rows(frame, used, weight)
                computed |= design._compute(formula, own, frame, is_used, own is regressors)
        rows = design._with_labels(
            _with_columns(frame, computed), [*regressors, *parts.instruments]
        )
        # A row with no cluster is left out too.
        for name in (it for it in extra if frame.get_column(it).null_count()):
            target = design.names(parts.targets)[0]
            rows = rows.with_columns(
                nw.when(~nw.col(name).is_null()).then(nw.col(target)).alias(target)
            )
        return design, rows.to_native()

    def names(self, terms: Sequence[Term]) -> list[str]:
        return [name for term in terms for name in self.columns.get(term, [name_of(term)])]

    def predict(self, predict: UserData, data: UserData) -> Array:
        terms = [*self.parts.exogenous, *self.parts.endogenous]
        if all(
            column_of(it) == name_of(it) for it in (*terms, *self.parts.effects)
        ) and not isinstance(data, Mapping):
            return predict(data)
        if self.unrepeatable:
            raise ValueError(
                f"The term {self.unrepeatable[0]} depends on other rows than its own, so new rows "
                "would get other values. Use center() or scale(), or compute it in the data."
            )
        frame, computed = _as_frame(data), {}
        for spec in self.specs:
            used = [name for name in variables(spec.terms) if name in self.present]
            check_has_columns("The data", frame.columns, used)
            values = self._evaluate(spec, spec.terms, frame, complete_rows(frame, used))[0]
            computed = {name: values[name] for term in terms for name in self.columns.get(term, ())}
        return predict(self._with_labels(_with_columns(frame, computed), terms).to_native())

    def _to_compute(self, terms: list[Term], beside: list[Term], frame: Frame) -> UserData:
        """The terms that are no plain column, with those on which their coding depends."""
        from formulaic import Formula

        if not (computed := [term for term in terms if column_of(term) is None]):
            return None
        factors, every = {factor for term in computed for factor in term.factors}, [*beside, *terms]
        related = [it for it in every if it in computed or factors & set(it.factors)]
        has_constant = (
            self.parts.has_intercept
            or self.parts.effects
            or any(
                name_of(it) != name or not frame.schema[name].is_numeric()
                for it in every
                if it not in related and (name := column_of(it))
            )
        )
        return Formula(
            ["1", *related] if has_constant and terms is not self.parts.targets else related
        )

    def _compute(
        self, formula: UserData, terms: list[Term], frame: Frame, rows: Flags, repeats: bool
    ) -> dict[str, Array]:
        """The features of those `terms` that are no plain column. `predict` `repeats` some."""
        values, spec = self._evaluate(formula, list(formula), frame, rows)
        computed: dict[str, Array] = {}
        for term, places in spec.term_indices.items():
            if term in terms and column_of(term) is None:
                self.columns[term] = names = [spec.column_names[j] for j in places]
                sources = [frame.get_column(it) for it in variables([term]) if it in self.present]
                # The type tells the fit how far the values may have been rounded.
                dtype = np.float32 if any(map(is_rounded_to_float32, sources)) else np.float64
                computed |= {name: values[name].astype(dtype, copy=False) for name in names}
        if empty := [name for name, it in computed.items() if np.isnan(it).all() and rows.any()]:
            raise ValueError(
                f"The term {empty[0]} is NaN in every row. Inside center() or scale(), one NaN is "
                "enough for that, so leave such rows out first."
            )
        if repeats:
            self.specs.append(spec)
            few = rows & (rows.cumsum() <= min(_CHECKED_ROWS, rows.sum() // 2 + 1))
            try:
                again = self._evaluate(spec, list(formula), frame, few)[0]
            except ValueError:
                again = dict.fromkeys(computed, np.full(len(few), np.inf))
            self.unrepeatable.extend(
                name
                for name in computed
                if not np.allclose(again[name][few], values[name][few], 1e-9, 1e-12, True)
            )
        return computed

    def _evaluate(
        self, formula: UserData, terms: list[Term], frame: Frame, is_complete: Flags
    ) -> tuple[dict[str, Array], UserData]:
        """On the complete rows alone, so that a mean or a list of levels is theirs."""
        from formulaic import model_matrix
        from formulaic.errors import DataMismatchWarning, FormulaicError

        factors = [type(term)([it]) for term in terms for it in term.factors if "C(" in it.expr]
        used = [name for name in variables(terms) if name in self.present]
        rows = as_pandas(frame, used, is_complete, variables(factors))
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings():
                warnings.simplefilter("error", DataMismatchWarning)
                options = {"output": "numpy", "na_action": "ignore", "context": self.context}
                matrix = model_matrix(formula, rows, **options)
        except (FormulaicError, DataMismatchWarning) as error:
            raise ValueError(f"A term of the formula cannot be computed: {error}") from None
        values = np.full((matrix.shape[1], len(frame)), np.nan)
        values[:, is_complete] = np.asarray(matrix, float).T
        return dict(zip(matrix.model_spec.column_names, values, strict=True)), matrix.model_spec

    def _with_labels(self, frame: Frame, regressors: list[Term]) -> Frame:
        """With a column for each `C(column)`, and for each effect of several columns together."""
        for term in regressors:
            if (name := column_of(term)) and name != name_of(term):
                check_has_columns("The data", frame.columns, [name])
                frame = frame.with_columns(frame.get_column(name).alias(name_of(term)))
        for term in self.parts.effects:
            names = [column_of(type(term)([factor])) or "" for factor in term.factors]
            if not all(names):
                raise ValueError(f"Effects are columns, or columns joined by ':', not {term}.")
            check_has_columns("The data", frame.columns, names)
            if len(names) > 1 or names[0] != name_of(term):
                columns = list(map(frame.get_column, names))
                labels = (
                    nw.concat_str(*map(as_text, columns), separator=" × ")
                    if names[1:]
                    else columns[0]
                )
                frame = frame.with_columns(labels.alias(name_of(term)))
        return frame


def _as_frame(data: UserData) -> Frame:
    if isinstance(data, Mapping):
        columns = {name: it if np.ndim(it) else [it] for name, it in data.items()}
        return nw.from_dict(columns, backend="pandas")
    if not isinstance(frame := wrap(data), nw.DataFrame):
        raise TypeError(
            f"data must be a frame in memory here, not a {type(data).__name__}. A lazy frame will "
            "do if every term is a plain column, so compute the others in it first."
        )
    return frame


def _with_columns(frame: Frame, columns: dict[str, Array]) -> Frame:
    library = frame.implementation
    return (
        frame.with_columns(
            *(nw.new_series(name, it, backend=library) for name, it in columns.items())
        )
        if columns
        else frame
    )
