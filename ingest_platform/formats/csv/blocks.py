"""Splits a delimited file into blocks that end at line breaks."""

from collections.abc import Iterator
from pathlib import Path

from ingest_platform.formats.tables import MAX_BATCH_CELLS
from ingest_platform.parsers.shapes import count_byte

BLOCK_SIZE = 4 << 20

_COLUMNS_PER_BLOCK_SIZE = 64
_MAX_BLOCK_SIZE_FACTOR = 4
_MAX_UNCOUNTED_WIDTH = 24
"""Up to this many columns, even a block of blank lines fits in memory, so its lines need not be counted."""
_MAX_BACKTRACKED_LINES = 1000


def get_block_size(width: int) -> int:
    """Each column of a block has a fixed cost, so a wide file takes larger blocks."""
    return BLOCK_SIZE * min(1 + width // _COLUMNS_PER_BLOCK_SIZE, _MAX_BLOCK_SIZE_FACTOR)


def read_blocks(path: Path, offset: int, first_size: int, width: int, *, count_quotes: bool) -> Iterator[bytearray]:
    """Yield blocks from `offset`: the first of up to `first_size` bytes, the others of up to the default size.

    If a block contains no line break, an empty block is yielded and iteration stops.
    """
    file_size = path.stat().st_size
    block_size = first_size
    with path.open("rb") as stream:
        while offset < file_size:
            stream.seek(offset)
            block = bytearray(min(block_size, file_size - offset))
            if offset + stream.readinto(block) < file_size:
                del block[_find_row_boundary(block, count_quotes) :]
            # A block that was enlarged to hold one long row must keep its size.
            if width > _MAX_UNCOUNTED_WIDTH and block_size <= get_block_size(width):
                _shrink_to_cell_limit(block, width, count_quotes)
            # The consumer modifies `block` in another thread, so it is measured first.
            byte_count = len(block)
            yield block
            if not byte_count:
                return
            offset += byte_count
            block_size = get_block_size(width)


def _shrink_to_cell_limit(block: bytearray, width: int, count_quotes: bool) -> None:
    while count_byte(block, b"\n") * width > MAX_BATCH_CELLS:
        boundary = _find_row_boundary(block[: len(block) // 2], count_quotes)
        if not boundary:
            return
        del block[boundary:]


def _find_row_boundary(block: bytearray, count_quotes: bool) -> int:
    """Return the offset after the last line break, or 0.

    With `count_quotes`, prefer the last line break that follows an even number of quotes.
    """
    line_break = b"\n" if b"\n" in block else b"\r"
    last_boundary = block.rfind(line_break, 0, -1) + 1
    if not count_quotes:
        return last_boundary
    boundary = last_boundary
    quote_count = block.count(b'"', 0, boundary)
    for _ in range(_MAX_BACKTRACKED_LINES):
        if boundary and quote_count % 2 == 0:
            return boundary
        previous_boundary = block.rfind(line_break, 0, max(boundary - 1, 0)) + 1
        quote_count -= block.count(b'"', previous_boundary, boundary)
        boundary = previous_boundary
    return last_boundary
