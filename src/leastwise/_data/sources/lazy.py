"""Polars' lazy frames, PyArrow's datasets and DuckDB's relations, as streams that can be reread."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import narwhals.stable.v2 as nw

from ..layout import check_has_columns
from ..tables.frames import wrap
from ..tables.table import UserData

# A batch holds about this many values: enough that its fixed costs do not count.
_BATCH_VALUES = 2**21


def is_lazy(data: UserData) -> bool:
    if isinstance(frame := wrap(data), nw.LazyFrame):
        return frame.implementation.is_polars() or frame.implementation.is_duckdb()
    return hasattr(data, "scanner") and hasattr(data, "to_batches")


def column_names(lazy: UserData) -> list[str]:
    frame = wrap(lazy)
    return list(frame.collect_schema() if isinstance(frame, nw.LazyFrame) else lazy.schema.names)


@dataclass(frozen=True)
class LazyBatches:
    """Only the columns that are used are read."""

    lazy: UserData
    columns: Sequence[str]

    def __iter__(self) -> Iterator[UserData]:
        columns, frame = list(dict.fromkeys(self.columns)), wrap(self.lazy)
        check_has_columns("The frame", column_names(self.lazy), columns)
        n_rows = max(_BATCH_VALUES // len(columns), 1000)
        if not isinstance(frame, nw.LazyFrame):
            yield from _arrow_batches(self.lazy, columns, n_rows)
        elif frame.implementation.is_polars():
            yield from frame.select(columns).to_native().collect_batches()
        else:
            yield from frame.select(columns).to_native().to_arrow_reader(n_rows)


def _arrow_batches(dataset: UserData, columns: list[str], n_rows: int) -> Iterator[UserData]:
    """A file at a time: the dataset's own reader would run ahead of the fit, by gigabytes."""
    options = {"columns": columns, "batch_size": n_rows, "batch_readahead": 1}
    if getattr(getattr(dataset, "format", None), "default_extname", "") == "parquet":
        kind = type(dataset.format.default_fragment_scan_options)
        options["fragment_scan_options"] = kind(pre_buffer=False)  # or it holds whole files
    try:
        fragments = dataset.get_fragments()
    except ValueError:  # a filtered dataset does not give them
        yield from dataset.to_batches(**options, fragment_readahead=1)
    else:
        for fragment in fragments:
            yield from fragment.to_batches(schema=dataset.schema, **options)
