"""Dask arrays and frames, as partitions whose rows belong together.

Each Dask collection is optimised on its own when it is split into partitions. Two columns of one
shuffled frame would then be shuffled separately, and their rows come out in different orders. So
all the arguments are taken from one graph.
"""

import math
import re
import sys
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import getitem
from typing import TypeAlias

import numpy as np

from ..tables.table import UserData

Delayed: TypeAlias = UserData

# The tasks after which the order of a frame's rows is arbitrary.
_SHUFFLE = re.compile("(disk|task|p2p)shuffle|shuffle-(transfer|partition)|hash.?join")


def is_dask(data: UserData) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "to_delayed")


def partitions(data: UserData) -> tuple[list[Delayed], list[float]]:
    """Delayed blocks of whole rows, and how many each has: NaN where Dask does not know yet."""
    if hasattr(data, "chunks"):
        return _of_arrays([data])[0], list(data.chunks[0])
    parts = list(data.to_delayed())
    return parts, [math.nan] * len(parts)


def paired_partitions(labelled: Sequence[tuple[str, UserData]]) -> list[tuple[Delayed, ...]]:
    """For each partition of X, which comes first, the same rows of every argument."""
    import dask

    (_, X), parts = labelled[0], dict[int, list[Delayed]]()
    arrays = {j: it for j, (_, it) in enumerate(labelled) if is_dask(it) and hasattr(it, "chunks")}
    parts.update(zip(arrays, _of_arrays(list(arrays.values())), strict=True))
    relatives = {j: it for j, (_, it) in enumerate(labelled) if _is_cut_from_same_frame(X, it)}
    if relatives:
        options = {"meta": (None, object), "align_dataframes": False, "enforce_metadata": False}
        packs = dask.dataframe.map_partitions(_Pack, *relatives.values(), **options).to_delayed()
        for place, j in enumerate(relatives):
            parts[j] = [dask.delayed(getitem)(pack, place) for pack in packs]

    edges: list[int] = []
    for j, (label, other) in enumerate(labelled[1:], 1):
        if other is None or np.isscalar(other):
            parts[j] = [other] * len(parts[0])
        elif j not in relatives:
            by_index = _check_order_is_known(X, other, label)
            own = parts.get(j) or (partitions(other)[0] if is_dask(other) else None)
            if own is None or not _pair_up(X, other, parts[0], own):
                edges = edges or _edges(X, parts[0])
                own = _recut(other, own, edges, label)
            parts[j] = list(map(dask.delayed(_with_unique_index), own)) if by_index else own
    return list(zip(*(parts[j] for j in range(len(labelled))), strict=True))


def fused(results: list[Delayed]) -> list[Delayed]:
    """The same delayed results, each as one task with the tasks that only it needs.

    Otherwise the scheduler may make a partition's X on one worker and its y on another, and send
    rows between them. Dask's own fusion joins only chains, and these tasks form a diamond.
    """
    from dask.delayed import Delayed as DaskDelayed
    from dask.highlevelgraph import HighLevelGraph
    from dask.optimization import cull
    from dask.task_spec import Alias, Task

    keys = [result.key for result in results]
    graph, needs = cull(dict(HighLevelGraph.merge(*(result.dask for result in results))), keys)
    users = Counter(key for needed in needs.values() for key in set(needed))
    for key in keys:
        group, reached = [key], Counter[object]()
        for member in group:  # it grows by each task whose users are all inside
            for needed in set(needs[member]):
                reached[needed] += 1
                if reached[needed] == users[needed] and isinstance(graph[needed], Task | Alias):
                    group.append(needed)
        graph[key] = Task.fuse(*[graph.pop(member) for member in group], key=key)
    shared = HighLevelGraph.from_collections(name := f"fused-{keys[0]}", graph)
    return [DaskDelayed(key, shared, layer=name) for key in keys]


class _Pack:
    """The same partition of several frames. Dask would take a tuple apart."""

    def __init__(self, *frames: UserData) -> None:
        self._frames = frames

    def __getitem__(self, place: int) -> UserData:
        return self._frames[place]

    def __sizeof__(self) -> int:
        return sum(map(sys.getsizeof, self._frames))


def _of_arrays(arrays: list[UserData]) -> list[list[Delayed]]:
    import dask

    whole_rows = [it.rechunk(dict.fromkeys(range(1, it.ndim), -1)) for it in arrays]
    return [list(it.to_delayed(optimize_graph=False).ravel()) for it in dask.optimize(*whole_rows)]


def _is_cut_from_same_frame(X: UserData, other: UserData) -> bool:
    if not all(is_dask(it) and hasattr(it, "divisions") for it in (X, other)):
        return False
    from dask.dataframe.dask_expr._expr import are_co_aligned

    return X.npartitions == other.npartitions and bool(are_co_aligned(X.expr, other.expr))


def _shuffles(data: UserData) -> set[object]:
    from dask.utils import key_split

    keys = data.__dask_graph__() if is_dask(data) else ()
    return {key for key in keys if _SHUFFLE.search(key_split(key))}


def check_order_is_stable(X: UserData) -> None:
    if _shuffles(X):
        raise ValueError(
            "The predictions could not be matched to the rows of X, because after a merge, sort or "
            "shuffle Dask gives those in another order each time. Call X.persist() first, or use "
            "X.map_partitions(lambda rows: rows.assign(predicted=model.predict(rows)))."
        )


def _check_order_is_known(X: UserData, other: UserData, label: str) -> bool:
    """Returns whether only a unique index can show that the rows are paired."""
    ours, theirs = _shuffles(X), _shuffles(other)
    if ours == theirs and not (ours and hasattr(X, "divisions")):
        return False
    if getattr(X, "known_divisions", False) and getattr(
        other, "known_divisions", hasattr(other, "iloc")
    ):
        return True
    raise ValueError(
        f"The rows of X and {label} cannot be paired, because a merge, sort or shuffle leaves "
        "their order open and they do not come from one Dask frame. Pass columns of the same "
        "frame, as in "
        "fit(frame[features], frame[target]), or call frame.persist() before splitting it."
    )


def _with_unique_index(part: UserData) -> UserData:
    if not part.index.is_unique:
        raise ValueError(
            "The rows cannot be paired, because they were shuffled separately and their index has "
            "repeats. Pass columns of the same Dask frame."
        )
    return part


def _pair_up(X: UserData, other: UserData, ours: list[Delayed], theirs: list[Delayed]) -> bool:
    """Whether partitions of unknown sizes go together. The workers check that their rows match."""
    return (
        len(ours) == len(theirs)
        and not (_has_known_sizes(X) or _has_known_sizes(other))
        and getattr(X, "divisions", None) == getattr(other, "divisions", None)
    )


def _has_known_sizes(data: UserData) -> bool:
    return hasattr(data, "chunks") and not math.isnan(data.shape[0])


def _edges(data: UserData, parts: list[Delayed]) -> list[int]:
    """The rows at which partitions start and end. Counting them may take a read."""
    import dask

    counts = (
        data.chunks[0] if _has_known_sizes(data) else dask.compute(*map(dask.delayed(len), parts))
    )
    return [0, *accumulate(map(int, counts))]


def _recut(
    other: UserData, parts: list[Delayed] | None, edges: list[int], label: str
) -> list[Delayed]:
    """`other` in delayed parts between `edges`, keeping any pandas index for the workers' check."""
    import dask

    own = [0, len(other)] if parts is None else _edges(other, parts)
    if own[-1] != edges[-1]:
        raise ValueError(f"X has {edges[-1]} rows, but {label} has {own[-1]}.")
    if parts is None:
        return [dask.delayed(_join([(other, a, b)]), traverse=False) for a, b in pairwise(edges)]
    if own == edges:
        return parts
    recut = []
    for start, stop in pairwise(edges):
        first = min(bisect_right(own, start), len(parts)) - 1
        numbers = range(first, max(bisect_left(own, stop), first + 1))
        pieces = [(parts[n], max(start - own[n], 0), stop - own[n]) for n in numbers]
        recut.append(dask.delayed(_join)(pieces))
    return recut


def _join(pieces: list[tuple[UserData, int, int]]) -> UserData:
    cuts = [(it.iloc if hasattr(it, "iloc") else it)[start:stop] for it, start, stop in pieces]
    if len(cuts) == 1:
        return cuts[0]
    return sys.modules["pandas"].concat(cuts) if hasattr(cuts[0], "iloc") else np.concatenate(cuts)
