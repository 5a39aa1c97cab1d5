"""Reads the rows of a JSON document."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain

import msgspec
import pyarrow as pa

from ingest_platform.concurrency import map_ordered
from ingest_platform.fixes import Fix
from ingest_platform.formats.input_file import InputFile
from ingest_platform.formats.json.array_rows import iter_grid_rows, name_array_rows
from ingest_platform.formats.json.flatten import OBJECT_LIST_DECODER, flatten_rows
from ingest_platform.formats.json.large import LargeContainer, index_document
from ingest_platform.formats.json.paths import Json, JsonValue, get_first_byte, has_wildcard, resolve_path
from ingest_platform.formats.json.repair import repair_json
from ingest_platform.formats.json.rows import EXCERPT_SIZE, iter_row_blocks
from ingest_platform.formats.json.uniform import parse_uniform_rows
from ingest_platform.formats.row_grid import GridRow, read_grid
from ingest_platform.formats.tables import Layout, RawBatch, RawTable, RejectedRow
from ingest_platform.formats.text import make_decode_error

BLOCK_SIZE = 4 << 20


def read_document(file: InputFile) -> RawTable:
    """Return the rows at `rows_path`. With `header_row`, rows that are arrays are read like those of a sheet."""
    layout = Layout("json", rows_path=file.settings.rows_path)
    with translate_json_errors(file):
        document = open_document(file)
        if not get_first_byte(document):
            return RawTable(file.name, layout, (), iter(()))
        if file.settings.header_row is not None and _starts_with_array_row(document, file):
            return read_grid(lambda: _read_grid_rows(document, file), file, layout)
    return RawTable(file.name, layout, (), _read_batches(document, file))


def parse_document(file: InputFile) -> Json:
    """Return the whole repaired content of `file`."""
    return repair_json(file.read_head(file.path.stat().st_size))


def parse_abridged_document(file: InputFile) -> tuple[Json, int]:
    """Return the document without the middle of a large array at `rows_path`, and the number of omitted rows.

    This serves a caller that needs the envelope and the first and last rows.
    """
    document = open_document(file)
    if not isinstance(document, LargeContainer):
        return document, 0
    path = file.settings.rows_path or ""
    rows = None if has_wildcard(path) else resolve_path(document, path)
    if isinstance(rows, LargeContainer) and rows.bracket == b"[" and len(rows.parts) > 2:
        return rows.read_abridged_document()
    return parse_document(file), 0


def open_document(file: InputFile) -> JsonValue:
    """Return the repaired content of `file` or, if it is large, an index that reads it on demand."""
    if file.path.stat().st_size < BLOCK_SIZE:
        return parse_document(file)
    return index_document(file)


def extract_rows(document: JsonValue, file: InputFile) -> list[msgspec.Raw]:
    """Return all undecoded rows. Unlike `iter_row_blocks`, this holds a large document in memory."""
    return list(chain.from_iterable(iter_row_blocks(document, file)))


@contextmanager
def translate_json_errors(file: InputFile) -> Iterator[None]:
    """Convert the parsers' exceptions to DeliveryRejectedError."""
    try:
        yield
    except RecursionError:
        raise file.limits.make_limit_error("nesting", file.name) from None
    except UnicodeDecodeError, pa.ArrowInvalid:
        raise make_decode_error(file) from None
    except msgspec.DecodeError as error:
        excerpt = file.format_excerpt(file.read_head(EXCERPT_SIZE), 60)
        cause = f"the file is not valid JSON, or is truncated: {error}. It starts with {excerpt!r}."
        remedy = "JSON allows no comments, code fences or trailing commas."
        fixes = []
        if file.settings.rows_path:
            remedy += " For another format, remove `rows_path`."
            fixes.append(Fix("Detect the file type", {"rows_path": None, "format": None}))
        raise file.make_unsupported_error(cause, remedy, fixes) from None


def _starts_with_array_row(document: JsonValue, file: InputFile) -> bool:
    first_row = next(chain.from_iterable(iter_row_blocks(document, file)), b"")
    return get_first_byte(first_row) == b"["


def _read_grid_rows(document: JsonValue, file: InputFile) -> Iterator[GridRow]:
    with translate_json_errors(file):
        yield from iter_grid_rows(chain.from_iterable(iter_row_blocks(document, file)), document, file)


def _read_batches(document: JsonValue, file: InputFile) -> Iterator[RawBatch | RejectedRow]:
    """Parse the blocks of rows in parallel."""
    with translate_json_errors(file):
        blocks = _number_blocks(iter_row_blocks(document, file))
        yield from chain.from_iterable(map_ordered(lambda block: _parse_block(*block, document, file), blocks))


def _number_blocks(blocks: Iterable[list[msgspec.Raw]]) -> Iterator[tuple[list[msgspec.Raw], int]]:
    """Yield each block that has rows, with the 1-based index of its first row."""
    first_line = 1
    for rows in filter(None, blocks):
        yield rows, first_line
        first_line += len(rows)


def _parse_block(
    rows: list[msgspec.Raw], first_line: int, document: JsonValue, file: InputFile
) -> Iterable[RawBatch | RejectedRow]:
    """Parse `rows` with the fastest parser that accepts them."""
    lines = pa.arange(first_line, first_line + len(rows))
    if batch := parse_uniform_rows(b"\n".join(rows), rows, lines, file):
        return [batch]
    try:
        objects = OBJECT_LIST_DECODER.decode(b"[%s]" % b",".join(rows))
    except msgspec.ValidationError:
        return name_array_rows(rows, first_line, document, file)
    return flatten_rows(objects, lines, file)
