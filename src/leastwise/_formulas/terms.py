"""A formula's terms, by their roles. formulaic is imported only when one is read."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from .._data import UserData

Term: TypeAlias = UserData
"""One of formulaic's."""


class Parts(NamedTuple):
    targets: list[Term]
    exogenous: list[Term]
    endogenous: list[Term]
    instruments: list[Term]
    effects: list[Term]
    has_intercept: bool


def parse(formula: str) -> Parts:
    from formulaic import Formula
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    if not isinstance(formula, str):
        raise TypeError(f"formula must be text, such as 'y ~ x', not a {type(formula).__name__}.")
    try:
        parsed = Formula(formula, _parser=DefaultFormulaParser(feature_flags={"all"}))
    except (FormulaicError, NotImplementedError, SyntaxError) as error:
        cause = str(error).splitlines()[0]
        if "`.` operator" in cause:
            cause = "there is no '.' for all the other columns. Use fit(frame, 'y') for that."
        elif "^" in formula.partition("|")[2]:
            cause = "effects of several columns together are written 'firm:year'."
        raise ValueError(f"The formula cannot be read: {cause}") from None
    sides: UserData = getattr(parsed, "rhs", ())
    sides = sides if isinstance(sides, tuple) else (sides,)
    if len(sides) not in (1, 2) or isinstance(parsed.lhs, tuple) or not len(parsed.lhs):
        raise ValueError("A formula has the form 'y ~ x + [endogenous ~ instruments] | effects'.")
    right, *effects = sides
    stages = getattr(right, "deps", ())
    terms = list(right.root if stages else right)

    def without_one(terms: Sequence[Term]) -> list[Term]:
        return list(dict.fromkeys(term for term in terms if term != "1"))

    endogenous = without_one([term for stage in stages for term in stage.lhs])
    if any(
        "_hat" in str(term) and term.origin is None and term.degree > 1 for term in terms if stages
    ):
        raise ValueError("Write an interaction with an endogenous term inside its brackets.")
    exogenous = without_one([term for term in terms if term.origin is None])
    instruments = without_one(
        [term for stage in stages for term in stage.rhs if term not in exogenous]
    )
    absorbed = without_one(effects[0] if effects else [])
    return Parts(list(parsed.lhs), exogenous, endogenous, instruments, absorbed, "1" in terms)


def column_of(term: Term) -> str | None:
    """The column that a term is, as it stands or as `C(column)`."""
    if len(term.factors) > 1:
        return None
    expression = str(term.factors[0].expr)
    if term.factors[0].eval_method.value == "lookup":
        return expression
    inner = expression.removeprefix("C(").removesuffix(")")
    return inner if expression == f"C({inner})" and inner.isidentifier() else None


def name_of(term: Term) -> str:
    return ":".join(factor.expr for factor in term.factors)


def variables(terms: Sequence[Term]) -> list[str]:
    """The names in the terms: of columns, and of the caller's functions and values."""
    from formulaic.utils.code import sanitize_variable_names
    from formulaic.utils.variables import get_expression_variables

    names: list[str] = []
    for factor in (factor for term in terms for factor in term.factors):
        if factor.eval_method.value != "python":
            names.append(factor.expr)
            continue
        aliases: dict[str, str] = {}
        found = get_expression_variables(
            sanitize_variable_names(factor.expr, {}, aliases), {}, aliases
        )
        names += [part for name in sorted(found) for part in (str(name), name.partition(".")[0])]
    return list(dict.fromkeys(names))
