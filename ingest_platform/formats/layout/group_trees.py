"""Finds, from values alone, the rows that sum adjacent rows. Cells are trimmed, so they have no indentation."""

import math
from collections.abc import Sequence
from operator import add
from typing import NamedTuple

from ingest_platform.formats.layout.sums import is_close

_MAX_RAGGED_ROW_COUNT = 5000
_MAX_RAGGED_GROUP_SIZE = 100
_ROUNDING_ERROR = 0.6
"""Per square root of the row count: two standard deviations of a sum of values that are rounded to integers."""


class ValueRow(NamedTuple):
    line: int
    values: tuple[float, ...]


class Group(NamedTuple):
    row: ValueRow
    member_count: int


def matches_rounded_sum(value: float, group_sum: float, count: float) -> bool:
    """Like `is_close`, but also for `count` values that a number format rounded to integers."""
    if value.is_integer() and group_sum.is_integer():
        return abs(value - group_sum) <= min(_ROUNDING_ERROR * math.sqrt(count + 1), abs(value) / 1000)
    return is_close(value, group_sum, count)


def parse_uniform_groups(rows: Sequence[ValueRow], depth: int) -> list[Group]:
    """Return the groups if all `rows` form trees of `depth` levels, each with its sum first, or else an empty list."""
    groups: list[Group] = []
    index: int | None = 0
    while index is not None and index < len(rows):
        index = _parse_tree(rows, index, depth, groups)
    return [] if index is None else groups


def _parse_tree(rows: Sequence[ValueRow], start: int, depth: int, groups: list[Group]) -> int | None:
    """Append the groups of the tree at `start` to `groups`. Return the index after it, or None if it is no tree."""
    if depth == 1:
        return start + 1
    root = rows[start]
    sums = [0.0] * len(root.values)
    member_count = 0
    index: int | None = start + 1
    while index is not None and index < len(rows):
        sums = list(map(add, sums, rows[index].values, strict=True))
        member_count += 1
        index = _parse_tree(rows, index, depth - 1, groups)
        pairs = zip(root.values, sums, strict=True)
        if all(matches_rounded_sum(value, member_sum, member_count) for value, member_sum in pairs):
            groups.append(Group(root, member_count))
            return index
    return None


def parse_ragged_groups(rows: Sequence[ValueRow], min_member_count: int) -> list[Group]:
    """Return the `rows` that sum the preceding rows, in trees of any depth. The caller must verify the result."""
    if len(rows) > _MAX_RAGGED_ROW_COUNT:
        return []
    has_negative_values = any(row.values[0] < 0 for row in rows)
    groups = []
    roots: list[ValueRow] = []
    for row in rows:
        member_count = _count_members(row, roots[-_MAX_RAGGED_GROUP_SIZE:], min_member_count, has_negative_values)
        if member_count:
            groups.append(Group(row, member_count))
            del roots[-member_count:]
        roots.append(row)
    return groups


def _count_members(row: ValueRow, roots: list[ValueRow], min_count: int, has_negative_values: bool) -> int:
    """Return how many of the last `roots` add up to `row`, or 0."""
    first_sum = 0.0
    for count, root in enumerate(reversed(roots), 1):
        first_sum += root.values[0]
        if count >= min_count and is_close(row.values[0], first_sum, count):
            columns = zip(*(member.values for member in roots[-count:]), strict=True)
            if all(is_close(value, sum(column), count) for value, column in zip(row.values, columns, strict=True)):
                return count
        if first_sum > row.values[0] and not has_negative_values:
            break
    return 0
