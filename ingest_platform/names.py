"""Helpers for names of columns and assets."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import count


def make_unique_name(name: str, is_taken: Callable[[str], bool]) -> str:
    """Return the first of `name`, `name_2`, `name_3`, ... that is not taken."""
    if not is_taken(name):
        return name
    candidates = (f"{name}_{number}" for number in count(2))
    return next(candidate for candidate in candidates if not is_taken(candidate))


def format_names(names: Iterable[str], max_count: int = 12) -> str:
    """Return the quoted `names` as a list for a message, truncated to `max_count`."""
    return format_list([repr(name) for name in names], max_count)


def format_list(values: Sequence[object], max_count: int, separator: str = ", ") -> str:
    """Return the first `max_count` of `values` as a list for a message, followed by the number of others."""
    text = separator.join(map(str, values[:max_count]))
    if len(values) > max_count:
        text += f" and {len(values) - max_count:,} more"
    return text


def format_count(quantity: int, noun: str) -> str:
    """Return `quantity` with `noun` in the singular or the regular plural, such as `1 row` or `2,000 rows`."""
    if quantity == 1:
        return f"1 {noun}"
    return f"{quantity:,} {re.sub(r'(?<=[^aeiou])y$', 'ie', noun)}s"
