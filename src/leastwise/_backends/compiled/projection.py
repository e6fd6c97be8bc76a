"""`Backend.project` in one read, for a few results a row."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ..blocks import Floats, Precision, Shifted
from .compiler import Kernel
from .language import Code, Memory, Value
from .matrices import Matrix, Storage

# Memory is quickest when it is read in about this many places at once.
_STREAMS = 4
_PREFETCH_BYTES = 640


def project(
    columns: Sequence[Shifted], matrix: Floats, precision: Precision
) -> NDArray[np.floating]:
    parts = [part for shifted in columns for part in shifted.parts]
    centre = np.concat([shifted.centre for shifted in columns])
    # A row for each column: its centre, and then its factor in each result.
    table = np.concat([centre[:, None], matrix[1:]], axis=1).astype(precision, order="C")
    results = np.empty((matrix.shape[1], parts[0].shape[0]), precision)
    results[...] = matrix[:1].T
    start, shifts = 0, bool(centre.any())
    for part in parts:
        add = _add_part(Storage.of(part), precision, len(results), shifts)
        add(part, *part.strides, *part.shape, table[start:], results)
        start += part.shape[1]
    return results.T


@Kernel
def _add_part(
    code: Code,
    storage: Storage,
    precision: Precision,
    n_results: int,
    shifts: bool,
    *,
    source: Value,
    down: Value,
    across: Value,
    n_rows: Value,
    width: Value,
    table: Value,
    results: Value,
) -> None:
    """`results += (source − centre) @ factors`, a vector of rows at a time."""
    matrix, size = Matrix(storage, source, down, across), storage.dtype.itemsize
    outs = [Memory(results, precision) + n_rows * number for number in range(n_results)]
    # The streams are a few columns if those are contiguous, and otherwise stretches of the rows.
    panel, n_stretches = (2 * _STREAMS, 1) if storage.by_columns else (width, _STREAMS)
    most_lanes = code.lanes(precision if storage.by_columns else np.float64)
    for start in code.range(0, width, panel):
        for row, lanes in _interleaved(code, n_rows, most_lanes, n_stretches):
            # Neighbouring columns have sums of their own, so that none waits for the last.
            sums = [[code.variable(0, precision, lanes) for _ in outs] for _ in range(storage.run)]
            for offset, count in code.strips((width - start).minimum(panel), storage.run):
                column = start + offset
                ahead = (
                    matrix.at(row, column)
                    if storage.by_columns
                    else matrix.at(row + lanes, column * lanes)
                )
                for line in range(0, lanes * count * size, 64):
                    ahead.prefetch((_PREFETCH_BYTES + line) // size)
                for j, values in enumerate(matrix.columns(row, lanes, column, count)):
                    entry = Memory(table, precision) + (column + j) * (1 + n_results)
                    shifted = values.to(precision) - entry[0] if shifts else values.to(precision)
                    for number, total in enumerate(sums[j]):
                        total += shifted * entry[1 + number]
            for out, own in zip(outs, zip(*sums, strict=True), strict=True):
                out[row] = sum(own, out.vector(row, lanes))


def _interleaved(
    code: Code, n_rows: Value, lanes: int, n_stretches: int
) -> Iterator[tuple[Value, int]]:
    """As `Code.strips`, taking a vector from each of several stretches in turn."""
    length = n_rows // n_stretches & -lanes
    for offset in code.range(0, length, lanes):
        for row in code.range(offset, length * n_stretches, length):
            yield row, lanes
    for row in code.range(length * n_stretches, n_rows):
        yield row, 1
