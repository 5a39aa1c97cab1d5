"""Finds the rows at `rows_path` in a JSON document."""

from collections.abc import Iterator, Sequence
from itertools import islice

import msgspec

from ingest_platform.errors import Code, DeliveryRejectedError
from ingest_platform.fixes import Fix
from ingest_platform.formats.input_file import InputFile
from ingest_platform.formats.json.large import WINDOW_SIZE, LargeContainer
from ingest_platform.formats.json.paths import (
    ARRAY_DECODER,
    ROOT_PATH,
    JsonValue,
    get_first_byte,
    has_wildcard,
    iter_array_paths,
    iter_matches,
)
from ingest_platform.names import format_count

EXCERPT_SIZE = 2000

_MAX_LISTED_ARRAYS = 10


def iter_row_blocks(document: JsonValue, file: InputFile) -> Iterator[list[msgspec.Raw]]:
    """Yield the undecoded items of the array at `rows_path`, or of the document if that is not set.

    With `*` or `.`, each match is an array of rows or, if it is an object, one row.
    """
    path = file.settings.rows_path or ""
    if has_wildcard(path):
        yield from _iter_wildcard_blocks(document, path, file)
        return
    value = next(iter_matches(document, path))
    if value is not None and get_first_byte(value) == b"[":
        yield from _iter_item_blocks(value)
    elif path == ROOT_PATH and get_first_byte(document) == b"{":
        yield [_read_row(document)]
    else:
        raise _make_path_error(document, value, file)


def make_rows_error(
    document: JsonValue, file: InputFile, cause: str, alternative: str = "", alternative_fixes: Sequence[Fix] = ()
) -> DeliveryRejectedError:
    remedy = "The document has no other array."
    array_lengths = dict(islice(iter_array_paths(document), _MAX_LISTED_ARRAYS))
    if array_lengths:
        listed = ", ".join(f"{path} ({format_count(length, 'item')})" for path, length in array_lengths.items())
        remedy = f"Set `rows_path` to the array of rows. Arrays found: {listed}."
    fixes = [
        Fix(f"Read the list {path}", {"rows_path": path}) for path in array_lengths if path != file.settings.rows_path
    ]
    fixes.extend(alternative_fixes)
    return DeliveryRejectedError(Code.INVALID_JSON_ROWS, cause, file.name, f"{remedy} {alternative}".strip(), fixes)


def _iter_wildcard_blocks(document: JsonValue, path: str, file: InputFile) -> Iterator[list[msgspec.Raw]]:
    """Concatenate the matches into blocks of about `WINDOW_SIZE` bytes. An item that lacks `path` has no rows."""
    block: list[msgspec.Raw] = []
    block_size = 0
    has_match = False
    has_missing_path = False
    for match in iter_matches(document, path):
        if match is None:
            has_missing_path = True
            continue
        has_match = True
        first_byte = get_first_byte(match)
        if first_byte == b"n":
            continue
        for rows in _iter_item_blocks(match) if first_byte == b"[" else [[_read_row(match)]]:
            # A copy releases the buffer of the enclosing items, which may be much larger than the rows.
            block.extend(map(msgspec.Raw.copy, rows))
            block_size += sum(map(len, rows))
            if block_size >= WINDOW_SIZE:
                yield block
                block = []
                block_size = 0
    if has_missing_path and not has_match:
        raise _make_path_error(document, None, file)
    yield block


def _iter_item_blocks(array: JsonValue) -> Iterator[list[msgspec.Raw]]:
    if not isinstance(array, LargeContainer):
        yield ARRAY_DECODER.decode(array)
        return
    for items in array.iter_blocks():
        yield [items[0].read_row()] if isinstance(items[0], LargeContainer) else items


def _read_row(value: JsonValue) -> msgspec.Raw:
    return value.read_row() if isinstance(value, LargeContainer) else msgspec.json.decode(value, type=msgspec.Raw)


def _make_path_error(document: JsonValue, value: JsonValue | None, file: InputFile) -> DeliveryRejectedError:
    if not isinstance(document, LargeContainer):
        # A syntax error takes precedence over a wrong path.
        msgspec.json.decode(document, type=msgspec.Raw)
    subject = f"`{file.settings.rows_path}`" if file.settings.rows_path else "the document"
    if value is None:
        return make_rows_error(document, file, f"{subject} is missing.")
    if isinstance(value, LargeContainer):
        head = file.read_range(value.start, EXCERPT_SIZE)
    else:
        head = bytes(memoryview(value)[:EXCERPT_SIZE])
    cause = f"{subject} is not an array: {file.format_excerpt(head, 120)}."
    if file.settings.rows_path:
        return make_rows_error(document, file, cause)
    alternative = "To read the document as one row, set `rows_path: .`."
    return make_rows_error(document, file, cause, alternative, [Fix("Read it as one row", {"rows_path": ROOT_PATH})])
