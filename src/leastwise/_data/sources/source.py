"""The three kinds of source, each of which can map and merge its rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Generic, NamedTuple, TypeVar

import narwhals.stable.v2 as nw

from ..._backends import Backend, BackendFallbackWarning, at_most_threads, choose_backend, reopen
from ..dataset import Dataset, Intake, as_dataset
from ..groups import group_arguments
from ..tables.frames import wrap
from ..tables.table import UserData
from ..text import check_not_identifier
from ..warn import warn_caller
from .dask import fused, is_dask, paired_partitions
from .lazy import LazyBatches, column_names, is_lazy
from .roles import Arguments, Roles, are_names, naming

State = TypeVar("State")
Value = TypeVar("Value")
Other = TypeVar("Other")
Found = TypeVar("Found", covariant=True)

_MERGED_AT_ONCE = 8


class Part(NamedTuple):
    """The rows of one batch or partition, or all of them."""

    data: Dataset
    backend: Backend
    groups: tuple[UserData, ...] = ()
    is_whole: bool = False


@dataclass(frozen=True)
class Outcome(Generic[Found]):
    """A result, and where it was really computed."""

    value: Found
    backend_name: str
    backend_key: str
    fallback: BackendFallbackWarning | None = None

    @staticmethod
    def on(
        backend: Backend, value: Value, fallback: BackendFallbackWarning | None
    ) -> "Outcome[Value]":
        return Outcome(value, backend.name, backend.key, fallback)

    @property
    def backend(self) -> Backend:
        """Where to go on. A Dask client need not have its workers' GPUs."""
        return reopen(self.backend_key)

    def holding(self, value: Other) -> "Outcome[Other]":
        return Outcome(value, self.backend_name, self.backend_key, self.fallback)

    def warn(self) -> None:
        if self.fallback is not None:
            warn_caller(self.fallback)


@dataclass(frozen=True)
class Reduction(Generic[State, Value]):
    """`step` takes in a part, starting from None. A worker's last state is finished and merged.

    Parts and merges keep the order of the rows.
    """

    step: Callable[[State | None, Part], State]
    merge: Callable[[Value, Value], Value]
    finish: Callable[[State, Backend], Value]


@dataclass(frozen=True)
class _Summing(Generic[Value]):
    read: Callable[[Part], Value]
    merge: Callable[[Value, Value], Value]

    def step(self, earlier: Value | None, part: Part) -> Value:
        return self.read(part) if earlier is None else self.merge(earlier, self.read(part))

    def finish(self, total: Value, backend: Backend) -> Value:
        return total


def add_present(first: UserData, second: UserData) -> UserData:
    """Merge two results, of which either may be None for want of rows."""
    return second if first is None else first if second is None else first + second


class Source(ABC):
    @property
    def can_reread(self) -> bool:
        return True

    @property
    @abstractmethod
    def has_groups(self) -> bool: ...

    @abstractmethod
    def reduce(self, reduction: Reduction[State, Value]) -> Outcome[Value]:
        """Read the rows once."""

    def mapped(self, transform: Callable[[Part], Part]) -> "Source":
        """With each part transformed on its way into any read."""
        return _Mapped(self, transform)

    def sum(
        self, read: Callable[[Part], Value], merge: Callable[[Value, Value], Value]
    ) -> Outcome[Value]:
        """Read each part by itself, and merge the results."""
        summing = _Summing(read, merge)
        return self.reduce(Reduction(summing.step, merge, summing.finish))


@dataclass(frozen=True)
class _Mapped(Source):
    inner: Source
    transform: Callable[[Part], Part]

    @property
    def has_groups(self) -> bool:
        return self.inner.has_groups

    def reduce(self, reduction: Reduction[State, Value]) -> Outcome[Value]:
        step = partial(_transformed_step, reduction.step, self.transform)
        return self.inner.reduce(replace(reduction, step=step))


def _transformed_step(
    step: Callable[[State | None, Part], State],
    transform: Callable[[Part], Part],
    state: State | None,
    part: Part,
) -> State:
    return step(state, transform(part))


@dataclass(frozen=True)
class InMemory(Source):
    part: Part
    fallback: BackendFallbackWarning | None = None

    @classmethod
    def of(cls, arguments: Arguments, intake: Intake, is_whole: bool = True) -> "InMemory":
        data = as_dataset(*arguments[:3], intake if is_whole else intake._replace(is_whole=False))
        backend, fallback = choose_backend(intake.backend, data.X.place)
        return cls(Part(data, backend, arguments.groups, is_whole), fallback)

    @property
    def has_groups(self) -> bool:
        return bool(self.part.groups)

    def mapped(self, transform: Callable[[Part], Part]) -> "InMemory":
        return replace(self, part=transform(self.part))

    def outcome(self, value: Value) -> Outcome[Value]:
        return Outcome.on(self.part.backend, value, self.fallback)

    def reduce(self, reduction: Reduction[State, Value]) -> Outcome[Value]:
        return self.outcome(reduction.finish(reduction.step(None, self.part), self.part.backend))


@dataclass(frozen=True)
class Stream(Source):
    batches: Iterable[UserData]
    roles: Roles
    intake: Intake

    @property
    def has_groups(self) -> bool:
        return bool(self.roles.groups)

    @property
    def can_reread(self) -> bool:
        return not isinstance(self.batches, Iterator) and not hasattr(
            self.batches, "read_next_batch"
        )

    def reduce(self, reduction: Reduction[State, Value]) -> Outcome[Value]:
        state, intake, first, n_rows = None, self.intake, None, 0
        for number, batch in enumerate(self.batches):
            with naming("batch", number):
                if (arguments := self.roles.split(batch)).is_empty:
                    continue
                own = InMemory.of(arguments, intake, is_whole=False)
                first = first or replace(own, part=own.part._replace(data=None, groups=()))  # type: ignore[arg-type]
                intake = intake._replace(
                    like=own.part.data.layout, absorb=tuple(own.part.data.factors)
                )
                _check_identifiers(intake, n_rows := n_rows + own.part.data.n_rows, False)
                state = reduction.step(state, own.part._replace(backend=first.part.backend))
        if first is None:
            raise ValueError(
                "The batches hold no rows. If they come from a generator, note that it can be "
                "read only once."
            )
        _check_identifiers(intake, n_rows, is_whole=self.intake.like is None)
        return first.outcome(reduction.finish(state, first.part.backend))  # type: ignore[arg-type]


def _check_identifiers(intake: Intake, n_rows: int, is_whole: bool) -> None:
    for it in (intake.like and intake.is_fitting and intake.like.columns) or ():
        if it.is_text:
            check_not_identifier(it.levels or (), n_rows, f"Column {it.name!r} of X", is_whole)


@dataclass(frozen=True)
class Partitions(Source):
    arguments: Arguments
    intake: Intake

    @property
    def has_groups(self) -> bool:
        return bool(self.arguments.groups)

    def reduce(self, reduction: Reduction[State, Value]) -> Outcome[Value]:
        """Reduce each partition on its worker, and merge the results in a tree."""
        from dask import delayed

        X, y, weights, groups = self.arguments
        labelled = [
            ("X", X),
            ("y", y),
            ("sample_weight", weights),
            *(("groups", it) for it in groups),
        ]
        job, parts = _Job(reduction, self.intake), paired_partitions(labelled)
        level = [delayed(job.read_partition)(number, *part) for number, part in enumerate(parts)]
        level = fused(level)
        while len(level) > 1:
            starts = range(0, len(level), _MERGED_AT_ONCE)
            level = [delayed(job.merge)(*level[i : i + _MERGED_AT_ONCE]) for i in starts]
        outcome: Outcome[Value] | None = level[0].compute()
        if outcome is None:
            raise ValueError("X has no rows.")
        return outcome


@dataclass(frozen=True)
class _Job(Generic[State, Value]):
    """What goes to the workers."""

    reduction: Reduction[State, Value]
    intake: Intake

    def read_partition(
        self, number: int, X: UserData, y: UserData, weights: UserData, *groups: UserData
    ) -> Outcome[Value] | None:
        if (arguments := Arguments(X, y, weights, groups)).is_empty:
            return None
        with naming("partition", number), at_most_threads(1):  # Dask has a worker on each core
            return InMemory.of(arguments, self.intake, is_whole=False).reduce(self.reduction)

    def merge(self, *outcomes: Outcome[Value] | None) -> Outcome[Value] | None:
        if not (present := [outcome for outcome in outcomes if outcome is not None]):
            return None
        # If any worker fell back, that is what the user must hear of.
        total = next((outcome for outcome in present if outcome.fallback), present[0])
        return total.holding(reduce(self.reduction.merge, (it.value for it in present)))


def as_source(
    X: UserData,
    y: UserData,
    weights: UserData,
    intake: Intake,
    groups: UserData = None,
    features: Sequence[str] | None = None,
) -> Source:
    """The arguments of a call such as `fit`, any of which may name columns of X."""
    arguments = Arguments(X, y, weights, group_arguments(groups))
    if not is_lazy(X):
        arguments = arguments.resolved(features)
        return Partitions(arguments, intake) if is_dask(X) else InMemory.of(arguments, intake)
    if not are_names(y) or not all(
        it is None or are_names(it) for it in (weights, *arguments.groups)
    ):
        raise TypeError(
            f"X is a {type(X).__name__}, which is read a batch at a time, so y and any weights or "
            "groups must name its columns, as in fit(X, 'price')."
        )
    if features is None and intake.like is not None and intake.like.columns is not None:
        features = [*(column.name for column in intake.like.columns), *map(str, intake.absorb)]
    used = column_names(X) if features is None else [*features, *arguments.names]
    return Stream(LazyBatches(X, used), Roles(y, features, weights, arguments.groups), intake)


def is_table(data: UserData) -> bool:
    return is_lazy(data) or isinstance(wrap(data), nw.DataFrame | nw.LazyFrame)


def stream_source(batches: Iterable[UserData], roles: Roles, intake: Intake) -> Source:
    """The arguments of a call such as `fit_batches`. With a target, a whole frame will do too."""
    if is_table(batches) and roles.target is not None:
        return as_source(
            batches, roles.target, roles.weight, intake, roles.groups or None, roles.features
        )
    if (
        is_table(batches)
        or hasattr(batches, "shape")
        or not isinstance(batches, Iterable)
        or isinstance(batches, str)
    ):
        raise TypeError(
            f"batches must be an iterable of batches, not a {type(batches).__name__}. For one "
            "array or frame, pass y too, as in fit(X, y) or fit(frame, 'price')."
        )
    return Stream(batches, roles, intake)


def rows_or_batches(
    X: UserData, y: UserData, weights: UserData, groups: UserData, roles: Roles, intake: Intake
) -> Source:
    """Without y, X is a stream."""
    if y is None:
        if weights is not None:
            raise TypeError("A stream's weights go in its batches, not in sample_weight.")
        return stream_source(X, replace(roles, groups=group_arguments(groups)), intake)
    if roles.target is not None:
        raise TypeError("target=, features= and weight= are for a stream, which takes no y.")
    return as_source(X, y, weights, intake, groups)
