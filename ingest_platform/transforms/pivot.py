"""Converts columns that hold JSON arrays of objects into one text column for each item name."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import pyarrow as pa

from ingest_platform.config.pivot import PivotSettings
from ingest_platform.errors import Code, DeliveryRejectedError
from ingest_platform.formats.input_file import InputFile
from ingest_platform.formats.json.paths import decode_path
from ingest_platform.formats.json.reader import open_document, translate_json_errors
from ingest_platform.formats.reader import detect_formats
from ingest_platform.formats.tables import ColumnPath, RawBatch, RawTable, RejectedRow
from ingest_platform.formats.text import compose_unicode
from ingest_platform.names import format_count
from ingest_platform.redaction import truncate_redacted


class _Fraction(str):
    """The text of a JSON number that is not an integer."""


_ARRAY_DECODER = msgspec.json.Decoder(list[dict[str, Any]], float_hook=_Fraction)


def pivot_table(table: RawTable, pivots: Mapping[str, PivotSettings], delivered_file: InputFile) -> RawTable:
    """Return `table`, which was read from `delivered_file`, with each array that `pivots` names replaced."""
    header = tuple(path for path in table.header if ".".join(path) not in pivots)
    return replace(table, header=header, content=_TablePivoter(table, pivots, delivered_file).iter_content())


class _TablePivoter:
    def __init__(self, table: RawTable, pivots: Mapping[str, PivotSettings], delivered_file: InputFile) -> None:
        self._table = table
        self._pivots = pivots
        self._delivered_file = delivered_file
        self._names_by_path: dict[str, list[str]] = {}

    def iter_content(self) -> Iterator[RawBatch | RejectedRow]:
        for item in self._table.content:
            yield self._pivot_batch(item) if isinstance(item, RawBatch) else item

    def _pivot_batch(self, batch: RawBatch) -> RawBatch:
        columns: dict[ColumnPath, pa.StringArray] = {}
        fraction_paths = set(batch.native_fractions)
        for path, cells in batch.columns.items():
            if ".".join(path) not in self._pivots:
                columns[path] = cells
                continue
            for new_path, values in self._collect_values(path, cells, batch.lines).items():
                if new_path in batch.columns or new_path in columns:
                    raise self._make_error(path, f"the column {'_'.join(new_path)!r} exists already.")
                if _Fraction in map(type, values):
                    fraction_paths.add(new_path)
                columns[new_path] = _build_cells(values)
        return replace(
            batch,
            columns=columns,
            native_fractions=frozenset(fraction_paths),
            arrays=batch.arrays.intersection(columns),
        )

    def _collect_values(
        self, path: ColumnPath, cells: pa.StringArray, lines: pa.Int64Array
    ) -> dict[ColumnPath, list[Any]]:
        """Return one value for each row, by the path of the new column."""
        settings = self._pivots[".".join(path)]
        prefix = path if settings.name else ()
        limits = self._delivered_file.limits
        values_by_name = defaultdict[str, list[Any]](lambda: [None] * len(cells))
        has_items = False
        has_value_key = False
        for row_index, text in enumerate(cells.to_pylist()):
            try:
                items = _ARRAY_DECODER.decode(text or "[]")
                names = self._list_names(items, settings) if items else []
            except ValueError as error:
                cause = "it is not an array of objects." if isinstance(error, msgspec.DecodeError) else str(error)
                raise self._make_error(path, cause, lines[row_index].as_py()) from None
            has_items |= bool(items)
            for name, item in zip(names, items, strict=True):
                has_value_key |= settings.value in item
                values_by_name[name][row_index] = item.get(settings.value)
            if len(values_by_name) > limits.columns:
                raise limits.make_limit_error("columns", self._table.name)
        # An item may omit its value. If all named items do, `value` is probably misspelled.
        if has_items and not has_value_key and settings.value != PivotSettings.model_fields["value"].default:
            raise self._make_error(path, f"no item has the key {settings.value!r}.")
        return {(*prefix, name): values for name, values in values_by_name.items()}

    def _list_names(self, items: Sequence[Mapping[str, Any]], settings: PivotSettings) -> list[str]:
        """Return the distinct name of each item. Raise ValueError if there is no such list."""
        if settings.names_path:
            names = self._read_positional_names(settings.names_path)
            if len(names) != len(items):
                item_count = format_count(len(items), "item")
                raise ValueError(f"it has {item_count}, but `{settings.names_path}` has {len(names)}.")
        else:
            raw_names = [item.get(settings.name or "") for item in items]
            if None in raw_names:
                raise ValueError(f"an item has no {settings.name!r}.")
            names = list(map(str, raw_names))
        if len(set(names)) < len(names):
            repeated_name = next(name for name in names if names.count(name) > 1)
            raise ValueError(f"several items are named {truncate_redacted(repeated_name)!r}.")
        return names

    def _read_positional_names(self, names_path: str) -> list[str]:
        if names_path not in self._names_by_path:
            names = None
            for format_name, file in detect_formats(self._delivered_file):
                if format_name == "json" and file.name == self._table.name:
                    with translate_json_errors(file):
                        names = decode_path(open_document(file), names_path)
            if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
                raise ValueError(f"the document has no list of names at `{names_path}`.")
            self._names_by_path[names_path] = names
        return self._names_by_path[names_path]

    def _make_error(self, path: ColumnPath, cause: str, line: int | None = None) -> DeliveryRejectedError:
        where = self._table.name if line is None else f"{self._table.name}, row {line}"
        remedy = "Correct `pivot` and run `ingest rebuild`, or remove the entry to keep the array as one column."
        return DeliveryRejectedError(
            Code.INVALID_JSON_ROWS, f"`{'.'.join(path)}` cannot be pivoted: {cause}", where, remedy
        )


def _build_cells(values: Sequence[Any]) -> pa.StringArray:
    try:
        cells = pa.array(values, pa.string())
    except pa.ArrowTypeError:
        cells = pa.array(map(_format_value, values), pa.string())
    return compose_unicode(cells)


def _format_value(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return msgspec.json.encode(value, enc_hook=str).decode()
