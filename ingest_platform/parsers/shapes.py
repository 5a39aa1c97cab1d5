"""Vectorised string operations based on shapes. The *shape* of a value is its text with every digit replaced by 9.

A million amounts have a few dozen distinct shapes, such as `$9,999.99`. Python analyses each shape once, and Arrow
broadcasts the results to the cells.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

DIGIT_MASK_TABLE = bytes.maketrans(b"0123456789", b"9" * 10)

_BLANK_MARKERS = frozenset(
    {"", "-", "--", "---", "–", "—", "n/a", "n.a.", "na", "nan", "nat", "nil", "none", "null", "<na>", "\\n", "(null)"}
    | {"#n/a", "#div/0!", "#div/9!", "#name?", "#null!", "#num!", "#ref!", "#value!", "#nv", "#wert!"}
    | {":", ".", "..", "...", "…"}  # Statistics offices mark unavailable values with these.
)
_OFFSET_SIZE = pa.int32().byte_width


def is_blank(text: str) -> bool:
    """Return True if the value or shape `text` loads as NULL in a typed column."""
    stripped = text.strip()
    # Accounting formats display zero or an empty cell as a currency symbol and a dash.
    return stripped.lower() in _BLANK_MARKERS or stripped.strip("$€£¥₩ ") == "-"


def get_data_buffer(cells: pa.StringArray) -> pa.Buffer:
    """Return the concatenated bytes of `cells` without copying them."""
    _, offset_buffer, data_buffer = cells.buffers()
    if not data_buffer:
        return pa.py_buffer(b"")
    offsets = memoryview(offset_buffer)[: _OFFSET_SIZE * (cells.offset + len(cells) + 1)].cast("i")
    start = offsets[cells.offset]
    return data_buffer.slice(start, offsets[-1] - start)


def get_bytes(cells: pa.StringArray) -> bytes:
    return bytes(get_data_buffer(cells))


def count_byte(content: bytes | bytearray, byte: bytes) -> int:
    """Equal to `content.count(byte)`, but ten times as fast for a rare byte, because `replace` uses `memchr`."""
    return len(content) - len(content.replace(byte, b""))


def _get_offsets(cells: pa.StringArray) -> pa.Int32Array:
    """Return the start offset of each cell in `get_bytes(cells)`, followed by the total length."""
    offsets = pa.Array.from_buffers(pa.int32(), len(cells) + 1, [None, cells.buffers()[1]], offset=cells.offset)
    return pc.subtract(offsets, offsets[0]) if offsets[0].as_py() else offsets


def build_string_array(content: bytes | pa.Buffer, offsets: pa.Int32Array) -> pa.StringArray:
    offset_buffer = offsets.buffers()[1].slice(offsets.offset * _OFFSET_SIZE)
    return pa.StringArray.from_buffers(len(offsets) - 1, offset_buffer, pa.py_buffer(content))


def wrap_as_single_cell(content: bytes | pa.Buffer) -> pa.StringArray:
    """Return a zero-copy array of one string, which Arrow can search without holding the GIL."""
    return build_string_array(content, pa.array([0, len(content)], pa.int32()))


@lru_cache(maxsize=16)
def repeat_boolean(value: bool, length: int) -> pa.BooleanArray:
    """Return a constant mask. It is cached because every column of a batch needs the same one."""
    return pa.repeat(value, length)


class ShapeIndex:
    """The dictionary encoding of a column's shapes: cell `i` has the shape `shapes[indices[i]]`."""

    def __init__(self, cells: pa.StringArray) -> None:
        self.cells = cells.fill_null("") if cells.null_count else cells
        self.content = get_bytes(self.cells)
        self.offsets = _get_offsets(self.cells)
        self.has_only_digits = self.content.isdigit()
        self.shapes: list[str]
        if self.has_only_digits:
            # The length determines the shape, and integers hash much faster than strings.
            encoded = pc.binary_length(self.cells).dictionary_encode()
            self.shapes = ["9" * length for length in encoded.dictionary.to_pylist()]
        else:
            encoded = build_string_array(self.content.translate(DIGIT_MASK_TABLE), self.offsets).dictionary_encode()
            self.shapes = encoded.dictionary.to_pylist()
        self.indices: pa.Int32Array = encoded.indices

    @cached_property
    def non_blank_mask(self) -> pa.BooleanArray:
        return self.build_mask([not is_blank(shape) for shape in self.shapes])

    def split_shapes(self, cell_labels: pa.Int64Array) -> list[int]:
        """Re-encode by (shape, label), so that `shapes` may contain duplicates. Return the label of each entry."""
        shape_count = len(self.shapes)
        encoded = pc.add(pc.multiply(cell_labels, shape_count), self.indices).dictionary_encode()
        pairs = [divmod(key, shape_count) for key in encoded.dictionary.to_pylist()]
        self.shapes = [self.shapes[shape_index] for _, shape_index in pairs]
        self.indices = encoded.indices
        return [label for label, _ in pairs]

    def broadcast_values(self, shape_values: Sequence[Any], data_type: pa.DataType) -> pa.Array:
        """Expand one value per shape to one value per cell."""
        return pa.array(shape_values, data_type).take(self.indices)

    def build_mask(self, shape_flags: Sequence[bool]) -> pa.BooleanArray:
        """Expand one flag per shape to one flag per cell."""
        if len(set(shape_flags)) == 1:
            return repeat_boolean(shape_flags[0], len(self.cells))
        return self.broadcast_values(shape_flags, pa.bool_())


class DistinctValues:
    """Applies a function once per distinct value, for operations that depend on the digits as well as the shape."""

    def __init__(self, cells: pa.StringArray) -> None:
        self._encoded = cells.fill_null("").dictionary_encode()
        self._values: list[str] = self._encoded.dictionary.to_pylist()

    def map_values(self, function: Callable[[str], Any], data_type: pa.DataType) -> pa.Array:
        return pa.array([function(value) for value in self._values], data_type).take(self._encoded.indices)

    def build_non_blank_mask(self) -> pa.BooleanArray:
        return pc.invert(self.map_values(is_blank, pa.bool_()))


def replace_selected(cells: pa.StringArray, mask: pa.BooleanArray, transform: Callable[[str], str]) -> pa.StringArray:
    """Apply `transform` to the cells selected by `mask`. It runs in Python, so use it only for rare values."""
    replacements = DistinctValues(cells.filter(mask)).map_values(transform, pa.string())
    return pc.replace_with_mask(cells, mask, replacements)
