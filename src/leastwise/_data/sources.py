"""Rows in memory, in a stream or on Dask's workers, and the one map-and-merge over them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from .._backends import Backend, BackendFallbackWarning, choose_backend, get_backend
from .batches import Roles, is_empty, naming
from .dask_input import fused, is_dask, matching_partitions
from .dataset import Dataset, as_dataset
from .groups import group_arguments, named_groups
from .layout import Layout
from .warn import warn_caller

State = TypeVar("State")
Value = TypeVar("Value")
Other = TypeVar("Other")

_MERGED_AT_ONCE = 8


class Part(NamedTuple):
    """The rows of one batch or partition, or all of them."""

    data: Dataset
    backend: Backend
    groups: tuple[Any, ...] = ()
    partition: int = 0
    is_whole: bool = False


@dataclass(frozen=True)
class Outcome(Generic[Value]):
    """A result, and where it was really computed."""

    value: Value
    ran_on: str
    fallback: BackendFallbackWarning | None

    @property
    def backend(self) -> Backend:
        """Where to go on. A Dask client need not have its workers' GPUs."""
        return choose_backend(self.ran_on, get_backend("numpy"))[0]

    def holding(self, value: Other) -> "Outcome[Other]":
        return Outcome(value, self.ran_on, self.fallback)

    def warn(self) -> None:
        if self.fallback is not None:
            warn_caller(self.fallback)


def _as_it_is(state: Any, backend: Backend) -> Any:
    return state


@dataclass(frozen=True)
class Reduction(Generic[State, Value]):
    """`step` takes in a part, starting from None. A worker's last state is finished and merged."""

    step: Callable[[State | None, Part], State]
    merge: Callable[[Value, Value], Value]
    finish: Callable[[State, Backend], Value] = _as_it_is


def add_present(first: Any, second: Any) -> Any:
    """Merge two results, of which either may be None for want of rows."""
    return second if first is None else first if second is None else first + second


class Source(ABC):
    @abstractmethod
    def reduce(self, reduction: Reduction[Any, Value]) -> Outcome[Value]:
        """Read the rows once."""


@dataclass(frozen=True)
class InMemory(Source):
    part: Part
    fallback: BackendFallbackWarning | None = None

    def outcome(self, value: Value) -> Outcome[Value]:
        return Outcome(value, self.part.backend.name, self.fallback)

    def reduce(self, reduction: Reduction[Any, Value]) -> Outcome[Value]:
        return self.outcome(reduction.finish(reduction.step(None, self.part), self.part.backend))


@dataclass(frozen=True)
class Stream(Source):
    batches: Iterable[Any]
    roles: Roles
    backend: str
    like: Layout | None = None

    def __post_init__(self) -> None:
        if hasattr(self.batches, "shape"):
            raise TypeError(
                "batches must be an iterable of batches. For one array or frame, use fit, "
                "or pass y too."
            )

    def reduce(self, reduction: Reduction[Any, Value]) -> Outcome[Value]:
        state, like, chosen = None, self.like, None
        for number, batch in enumerate(self.batches):
            with naming("batch", number):
                X, y, weights, groups = self.roles.split(batch)
                if is_empty(X, y):
                    continue
                data = as_dataset(X, y, weights, like)
                like, chosen = data.layout, chosen or choose_backend(self.backend, data.X.place)
                state = reduction.step(state, Part(data, chosen[0], groups))
        if chosen is None:
            raise ValueError(
                "The batches hold no rows. If they come from a generator, note that it can be "
                "read only once."
            )
        return Outcome(reduction.finish(state, chosen[0]), chosen[0].name, chosen[1])


_Arguments: TypeAlias = tuple[Any, ...]
"""X, y, the weights, and then any groups."""


@dataclass(frozen=True)
class _Partitions(Source):
    arguments: _Arguments
    backend: str
    like: Layout | None

    def reduce(self, reduction: Reduction[Any, Value]) -> Outcome[Value]:
        """Reduce each partition on its worker, and merge the results in a tree."""
        from dask import delayed

        X, *others = self.arguments
        labelled = zip(("y", "sample_weight", "groups", "groups"), others, strict=False)
        parts, like = list(enumerate(matching_partitions(X, labelled))), self.like
        if like is None and any(dtype.kind not in "biuf" for dtype in getattr(X, "dtypes", ())):
            # Levels are fixed by the first partition that has rows.
            layouts = (delayed(_layout)(number, *part).compute() for number, part in parts)
            like = next(filter(None, layouts), None)
        job = _Job(reduction, self.backend, like)
        level = fused([delayed(job.read_partition)(number, *part) for number, part in parts])
        while len(level) > 1:
            starts = range(0, len(level), _MERGED_AT_ONCE)
            level = [delayed(job.merge)(*level[i : i + _MERGED_AT_ONCE]) for i in starts]
        outcome: Outcome[Value] | None = level[0].compute()
        if outcome is None:
            raise ValueError("X has no rows.")
        return outcome


def _layout(number: int, X: Any, y: Any, weights: Any, *_: Any) -> Layout | None:
    with naming("partition", number):
        return None if is_empty(X, y) else as_dataset(X, y, weights).layout


@dataclass(frozen=True)
class _Job(Generic[Value]):
    """What goes to the workers."""

    reduction: Reduction[Any, Value]
    backend: str
    like: Layout | None

    def read_partition(self, number: int, *arguments: Any) -> Outcome[Value] | None:
        if is_empty(*arguments[:2]):
            return None
        with naming("partition", number):
            source = _in_memory(arguments, self.backend, self.like, number)
            with source.part.backend.on_one_thread():  # Dask has a worker on each core already
                return source.reduce(self.reduction)

    def merge(self, *outcomes: Outcome[Value] | None) -> Outcome[Value] | None:
        if not (present := [outcome for outcome in outcomes if outcome is not None]):
            return None
        # If any worker fell back, that is what the user must hear of.
        total = next((outcome for outcome in present if outcome.fallback), present[0])
        value = present[0].value
        for outcome in present[1:]:
            value = self.reduction.merge(value, outcome.value)
        return replace(total, value=value)


def as_source(
    X: Any,
    y: Any,
    weights: Any,
    backend: str,
    like: Layout | None = None,
    groups: Any = None,
    owner: str = "the model",
) -> Source:
    """The arguments of a call such as `fit`."""
    arguments = (X, y, weights, *group_arguments(groups))
    if is_dask(X):
        return _Partitions(arguments, backend, like)
    return _in_memory(arguments, backend, like, owner=owner)


def rows_or_batches(
    X: Any, y: Any, weights: Any, roles: Roles, backend: str, like: Layout | None = None
) -> Source:
    """Without y, X is a stream."""
    if y is None:
        if weights is not None:
            raise TypeError("A stream's weights go in its batches, not in sample_weight.")
        return Stream(X, roles, backend, like)
    if any(role is not None for role in (roles.target, roles.features, roles.weight)):
        raise TypeError("target=, features= and weight= are for a stream, which takes no y.")
    return as_source(X, y, weights, backend, like, roles.groups)


def _in_memory(
    arguments: _Arguments,
    backend: str,
    like: Layout | None,
    number: int | None = None,
    owner: str = "the model",
) -> InMemory:
    X, y, weights, *groups = arguments
    data = as_dataset(X, y, weights, like, owner)
    chosen, fallback = choose_backend(backend, data.X.place)
    return InMemory(
        Part(data, chosen, named_groups(groups, X), number or 0, number is None), fallback
    )
