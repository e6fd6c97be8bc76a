"""Dask arrays and frames, as matching partitions of rows. Dask is imported only for those."""

import math
import sys
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np


def is_dask(data: Any) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "to_delayed")


def row_counts(data: Any) -> tuple[float, ...]:
    """The rows of each partition, NaN where Dask does not know them yet."""
    return tuple(data.chunks[0]) if hasattr(data, "chunks") else (math.nan,) * data.npartitions


def partitions(data: Any) -> list[Any]:
    """Delayed blocks of whole rows."""
    if not hasattr(data, "chunks"):
        return list(data.to_delayed())
    return list(data.rechunk(dict.fromkeys(range(1, data.ndim), -1)).to_delayed().ravel())


def matching_partitions(X: Any, others: Iterable[tuple[str, Any]]) -> list[tuple[Any, ...]]:
    """The partitions of X, each with the same rows of the other, labelled arguments."""
    counts, columns = row_counts(X), [partitions(X)]
    for label, other in others:
        if other is None or np.isscalar(other):
            columns.append([other] * len(counts))
        elif _pairs_up(X, other):
            columns.append(partitions(other))
        else:
            columns.append(_recut(other, _edges(X), label))
    return list(zip(*columns, strict=True))


def _are_known(counts: tuple[float, ...]) -> bool:
    return not math.isnan(sum(counts))


def _pairs_up(X: Any, other: Any) -> bool:
    """Parts of one frame do. Whether their rows really match is checked on the workers."""
    return (
        is_dask(other)
        and len(row_counts(X)) == len(row_counts(other))
        and not (_are_known(row_counts(X)) or _are_known(row_counts(other)))
        and getattr(X, "divisions", None) == getattr(other, "divisions", None)
    )


def _edges(data: Any) -> list[int]:
    """The rows at which partitions start and end. Counting them may take a read."""
    import dask

    counts = row_counts(data)
    if not _are_known(counts):
        counts = dask.compute(*map(dask.delayed(len), partitions(data)))
    return [0, *accumulate(map(int, counts))]


def _recut(other: Any, edges: list[int], label: str) -> list[Any]:
    """`other` in delayed parts between `edges`, keeping any pandas index for the workers' check."""
    import dask

    own = _edges(other) if is_dask(other) else [0, len(other)]
    if own[-1] != edges[-1]:
        raise ValueError(f"X has {edges[-1]} rows, but {label} has {own[-1]}.")
    if not is_dask(other):
        return [dask.delayed(_join([(other, a, b)]), traverse=False) for a, b in pairwise(edges)]
    parts = partitions(other)
    if own == edges:
        return parts
    recut = []
    for start, stop in pairwise(edges):
        first = min(bisect_right(own, start), len(parts)) - 1
        numbers = range(first, max(bisect_left(own, stop), first + 1))
        recut.append(
            dask.delayed(_join)(
                [(parts[n], max(start - own[n], 0), stop - own[n]) for n in numbers]
            )
        )
    return recut


def _join(pieces: list[tuple[Any, int, int]]) -> Any:
    cuts = [getattr(part, "iloc", part)[start:stop] for part, start, stop in pieces]
    if len(cuts) == 1:
        return cuts[0]
    return sys.modules["pandas"].concat(cuts) if hasattr(cuts[0], "iloc") else np.concatenate(cuts)


def fused(results: list[Any]) -> list[Any]:
    """The same delayed results, each as one task with the tasks that only it needs.

    The scheduler then cannot make a partition's X on one worker and its y on another.
    """
    from dask.delayed import Delayed
    from dask.highlevelgraph import HighLevelGraph
    from dask.optimization import cull
    from dask.task_spec import Alias, Task

    keys = [result.key for result in results]
    graph, needs = cull(dict(HighLevelGraph.merge(*(result.dask for result in results))), keys)
    users = Counter(key for needed in needs.values() for key in set(needed))
    for key in keys:
        group, reached = [key], Counter[Any]()
        for member in group:  # it grows by each task whose users are all inside
            for needed in set(needs[member]):
                reached[needed] += 1
                if reached[needed] == users[needed] and isinstance(graph[needed], Task | Alias):
                    group.append(needed)
        graph[key] = Task.fuse(*[graph.pop(member) for member in group], key=key)
    shared = HighLevelGraph.from_collections(name := f"fused-{keys[0]}", graph)
    return [Delayed(key, shared, layer=name) for key in keys]
