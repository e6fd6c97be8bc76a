"""Dask arrays and frames, as matching partitions of rows. Dask is imported only for those."""

import math
from collections import Counter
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


def matching_partitions(X: Any, **others: Any) -> list[tuple[Any, ...]]:
    """The partitions of X, each with the same rows of the other arguments."""
    counts, columns = row_counts(X), [partitions(X)]
    for label, other in others.items():
        if other is None or np.isscalar(other):
            columns.append([other] * len(counts))
            continue
        if not _pairs_up(X, other):
            counts = counts if _are_known(counts) else _count_rows(X)
            other = _rechunked(other, counts, label)
        columns.append(partitions(other))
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


def _count_rows(data: Any) -> tuple[int, ...]:
    import dask

    return tuple(dask.compute(*map(dask.delayed(len), partitions(data))))


def _rechunked(other: Any, counts: tuple[float, ...], label: str) -> Any:
    import dask.array

    if not is_dask(other):
        other = dask.array.from_array(np.asanyarray(other), chunks=-1, name=False)
    elif not hasattr(other, "chunks"):
        other = other.to_dask_array(lengths=True)
    elif not _are_known(row_counts(other)):
        other = other.copy().compute_chunk_sizes()
    if len(other) != sum(counts):
        raise ValueError(f"X has {sum(counts)} rows, but {label} has {len(other)}.")
    return other.rechunk({0: counts})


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
