"""Infers from a table's first rows which columns hold labels and which hold numbers."""

import re
from collections.abc import Sequence

from ingest_platform.formats.layout.cells import ColumnKinds, Row, infer_column_kinds
from ingest_platform.formats.layout.header_words import is_metric_name
from ingest_platform.parsers.column_names import is_ratio_name
from ingest_platform.parsers.shapes import is_blank

_MAX_SEARCHED_COLUMNS = 3
_MAX_SUMMED_COLUMNS = 12
_PERCENT_SAMPLE_ROW_COUNT = 3
_MEASUREMENT = re.compile(r"[<>~]?[\d\s.,]+%|\d+:\d\d[:.\d]*|\d+[hms](?: ?\d+[ms])*")
"""A value such as `< 10%` or `0:01:40`, which is classified as text but is not a label."""
_NON_ADDITIVE_NAME_PATTERN = r"(?i)user|reach|unique|distinct|visitor|viewer|\b(?:max|min|median|peak)(?:imum)?\b"
_METRIC_LIST_PATTERN = r"(?i)(?:metric|kpi|measure|indicator|statistic|kennzahl|indicateur|métrica)s?(?:[ _]name)?"
_PIVOT_HEADERS = frozenset(
    {
        "row labels",
        "zeilenbeschriftungen",
        "étiquettes de lignes",
        "etiquetas de fila",
        "etichette di riga",
        "rótulos de linha",
        "rijlabels",
        "названия строк",
        "행 레이블",
        "行ラベル",
        "行标签",
    }
)
"""The name that Excel gives to the first column of a pivot table in compact form."""


class ColumnRoles:
    """The roles that total detection uses. Columns are identified by index."""

    def __init__(self, header: Row, sample_rows: Sequence[Row]) -> None:
        self._header = header
        self._sample_rows = sample_rows
        self.kinds = {column: kind for column, kind in infer_column_kinds(sample_rows).items() if column < len(header)}
        first_column = _select_first_label_column(header, self.kinds)
        first_name = header[first_column] if first_column < len(header) else ""
        self.is_pivot_table = first_name.lower() in _PIVOT_HEADERS
        self.is_metric_list = bool(re.fullmatch(_METRIC_LIST_PATTERN, first_name))
        """Whether each row is another metric, of which `Total revenue` is one."""
        self.label_columns = [first_column]
        self.constants: dict[int, str] = {}
        """The value of each column that has only one, such as a currency code, which a total row may repeat."""
        number_columns = []
        for column, kind in self.kinds.items():
            if column == first_column:
                continue
            if kind == "number":
                number_columns.append(column)
                continue
            values = _collect_values(sample_rows, column)
            if any(map(_is_label, values)):
                self.label_columns.append(column)
            if len(values) == 1:
                self.constants[column] = values.pop()

        text_columns = [column for column in self.label_columns if self.kinds.get(column) == "text"]
        self.name_column = text_columns[0] if text_columns else first_column
        """The label column that a total row is most likely to leave empty."""
        self.constants.pop(self.name_column, None)
        date_columns = [column for column in self.label_columns if self.kinds.get(column) == "date"]
        self.searched_columns = sorted({first_column, *text_columns})[:_MAX_SEARCHED_COLUMNS]
        """The columns that are searched for a total label."""
        if self.kinds.get(first_column) != "date" and len(self.searched_columns) < _MAX_SEARCHED_COLUMNS:
            self.searched_columns += date_columns[:1]

        ratio_columns = {column for column in number_columns if _is_ratio_column(header, sample_rows, column)}
        self.summed_columns = sorted(number_columns, key=ratio_columns.__contains__)[:_MAX_SUMMED_COLUMNS]
        self.additive_indices = [
            index for index, column in enumerate(self.summed_columns) if column not in ratio_columns
        ]
        """The indices into `summed_columns` of the columns that are not ratios."""

    def may_have_group_rows(self) -> bool:
        """Return False if each of the first rows has several labels, because a group's row has only its name."""
        columns = [column for column in self.label_columns if column not in self.constants]
        rows = (row for row in self._sample_rows if any(row))
        return any(sum(column < len(row) and bool(row[column]) for column in columns) < 2 for row in rows)

    def has_additive_name(self, index: int) -> bool:
        """Return False if the summed column at `index` is named as a distinct count or an extreme, such as `Users`."""
        return not re.search(_NON_ADDITIVE_NAME_PATTERN, self._header[self.summed_columns[index]])


def _select_first_label_column(header: Row, kinds: ColumnKinds) -> int:
    """Return the first column, unless it is the table's only metric. Numbers in it are otherwise identifiers."""
    first_column, *other_columns = list(kinds) or [0]
    has_only_labels_after = bool(other_columns) and all(kinds[column] != "number" for column in other_columns)
    if has_only_labels_after and kinds[first_column] == "number" and is_metric_name(header[first_column]):
        return other_columns[0]
    return first_column


def _collect_values(rows: Sequence[Row], column: int) -> set[str]:
    return {row[column] for row in rows if column < len(row)} - {""}


def _is_label(cell: str) -> bool:
    return not _MEASUREMENT.fullmatch(cell) and not is_blank(cell)


def _is_ratio_column(header: Row, sample_rows: Sequence[Row], column: int) -> bool:
    if is_ratio_name(header[column]):
        return True
    return any("%" in value for value in _collect_values(sample_rows[:_PERCENT_SAMPLE_ROW_COUNT], column))
