"""Reads JSON Lines."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from itertools import chain
from typing import BinaryIO

import msgspec
import pyarrow as pa

from ingest_platform.concurrency import map_ordered
from ingest_platform.formats.input_file import InputFile
from ingest_platform.formats.json.flatten import flatten_rows
from ingest_platform.formats.json.paths import OBJECT_DECODER
from ingest_platform.formats.json.reader import BLOCK_SIZE, translate_json_errors
from ingest_platform.formats.json.repair import repair_json
from ingest_platform.formats.json.uniform import parse_uniform_rows
from ingest_platform.formats.tables import RawBatch, RejectedRow
from ingest_platform.parsers.shapes import count_byte


def read_lines(file: InputFile) -> Iterator[RawBatch | RejectedRow]:
    """Yield the rows of `file`, parsed in parallel in blocks of about `BLOCK_SIZE` bytes."""
    with translate_json_errors(file), file.path.open("rb") as stream:
        stream.seek(file.offset)
        results = map_ordered(lambda arguments: _parse_block(*arguments, file), _read_blocks(stream, file))
        yield from chain.from_iterable(results)


def _read_blocks(stream: BinaryIO, file: InputFile) -> Iterator[tuple[bytes, range]]:
    """Yield blocks of whole lines, each with its line numbers."""
    first_line = 1
    while block := stream.read(BLOCK_SIZE):
        line_end = stream.readline(file.limits.max_row_size)
        if len(line_end) == file.limits.max_row_size:
            raise file.limits.make_limit_error("cell_length", file.name)
        block += line_end
        line_count = count_byte(block, b"\n")
        if not block.endswith(b"\n"):
            line_count += 1
        yield block, range(first_line, first_line + line_count)
        first_line += line_count


def _parse_block(block: bytes, line_range: range, file: InputFile) -> Iterable[RawBatch | RejectedRow]:
    """Parse `block` with the fastest parser that accepts it."""
    lines = pa.arange(line_range.start, line_range.stop)
    if batch := parse_uniform_rows(block, BytesIO(block), lines, file):
        return [batch]
    with suppress(msgspec.DecodeError):
        rows = OBJECT_DECODER.decode_lines(block)
        if len(rows) == len(lines):
            return flatten_rows(rows, lines, file)
    return _parse_each_line(block, line_range.start, file)


def _parse_each_line(block: bytes, first_line: int, file: InputFile) -> Iterator[RawBatch | RejectedRow]:
    rows = []
    lines = []
    for line, content in enumerate(repair_json(block).splitlines(), first_line):
        if not content.strip():
            continue
        try:
            rows.append(OBJECT_DECODER.decode(content))
            lines.append(line)
        except msgspec.DecodeError as error:
            yield RejectedRow("bad", line, content.decode(errors="replace"), f"the line is not a JSON object: {error}")
    yield from flatten_rows(rows, pa.array(lines, pa.int64()), file)
