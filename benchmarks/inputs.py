"""Synthetic orders in each input format, cached on disk. Rows are deterministic, so their totals are known."""

import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import openpyxl

from benchmarks.paths import CACHE_DIRECTORY

# The name includes this file's hash, so changing a generator invalidates the cached inputs.
_INPUT_DIRECTORY = CACHE_DIRECTORY / f"inputs-{hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]}"

_COLUMNS_SQL = """
    n + 1 as order_id,
    date '2026-01-13' + (n % 340)::int as day,
    timestamp '2026-01-13' + to_seconds((a % 29000000)::int) as placed,
    'Campaign ' || a % 500 || ['', ', retargeting', ' brand search'][(b % 3)::int + 1] as campaign,
    ['DE', 'FR', 'JP', 'KR', 'US'][(a % 5)::int + 1] as country,
    'customer' || b % 900000 || '@shop.example' as customer,
    'https://shop.example/p/' || a % 20000 as page,
    (b % 90000)::int as impressions,
    (a % 900)::int as clicks,
    (b % 500000)::decimal(9) * 0.01 as spend,
    (a % 1000)::decimal(4) * 0.001 as share,
    b % 7 = 0 as returned
"""
_FORMATTED_COLUMNS_SQL = """* replace (
    strftime(day, '%d/%m/%Y') as day,
    format('${:,.2f}', spend::double) as spend,
    (share * 100)::decimal(4, 1) || '%' as share
)"""
_NESTED_ROW_SQL = """{
    order_id: order_id, day: day, clicks: clicks, spend: spend, share: share,
    campaign: {name: campaign, targeting: {country: country, page: page}},
    details: {placed: placed, customer: customer, impressions: impressions, returned: returned}
}"""


@dataclass(frozen=True)
class Orders:
    """`row_count` rows of 12 columns, starting at `offset`. Another `revision` has the same keys and other values.

    Each `write_*` method returns the path of its input, and generates it only if it is not cached.
    """

    row_count: int
    offset: int = 0
    revision: int = 0

    @property
    def sql(self) -> str:
        return f"""select {_COLUMNS_SQL} from (
            select n, hash(n, {self.revision}, 'a') as a, hash(n, {self.revision}, 'b') as b
            from range({self.offset}, {self.offset + self.row_count}) numbers(n))"""

    def write_csv(self) -> Path:
        return self._export_columns("clean.csv", "*")

    def write_messy_csv(self) -> Path:
        return self._export_columns("messy.csv", _FORMATTED_COLUMNS_SQL)

    def write_gzip_csv(self) -> Path:
        return self._export_columns("clean.csv.gz", "*")

    def write_json_lines(self) -> Path:
        return self._export_columns("flat.jsonl", "*")

    def write_multiline_csv(self) -> Path:
        return self._export_columns("multiline.csv", """* replace (campaign || chr(10) || 'a "note"' as campaign)""")

    def write_long_text_csv(self) -> Path:
        return self._export_columns("long.csv", "*, repeat(md5(customer) || ' and more text, ', 80) as description")

    def write_nested_json(self) -> Path:
        return self._export_columns("nested.json", f"unnest({_NESTED_ROW_SQL})", "(array true)")

    def write_parquet(self) -> Path:
        return self._export_columns("typed.parquet", "*")

    def write_xml(self) -> Path:
        names = duckdb.sql(self.sql).columns
        elements = "".join(f"<{name}>{{}}</{name}>" for name in names)
        return self._write_markup("records.xml", "<orders>{}</orders>", f"<order>{elements}</order>")

    def write_html(self) -> Path:
        names = duckdb.sql(self.sql).columns
        header = "".join(f"<th>{name}</th>" for name in names)
        page = f"<html><body><table><tr>{header}</tr>{{}}</table></body></html>"
        return self._write_markup("table.html", page, f"<tr>{'<td>{}</td>' * len(names)}</tr>")

    def write_wide_csv(self, column_count: int) -> Path:
        templates = "clicks + {}", "spend + {}", "day + {}", "country || {}"
        columns = ["*"]
        for index in range(12, column_count):
            expression = templates[index % len(templates)].format(index)
            columns.append(f"{expression} as field_{index}")
        return self._export_columns(f"{column_count}-columns.csv", ", ".join(columns))

    def write_utf16_csv(self) -> Path:
        def transcode_csv(path: Path) -> None:
            with self.write_csv().open(encoding="utf-8") as source, path.open("w", encoding="utf-16") as target:
                shutil.copyfileobj(source, target)

        return self._get_or_generate("utf16.csv", transcode_csv)

    def write_xlsx(self) -> Path:
        def save_workbook(path: Path) -> None:
            relation = duckdb.sql(self.sql)
            workbook = openpyxl.Workbook(write_only=True)
            sheet = workbook.create_sheet("Orders")
            sheet.append(relation.columns)
            for row in relation.fetchall():
                sheet.append(row)
            workbook.save(path)

        return self._get_or_generate("book.xlsx", save_workbook)

    def write_json_pages(self, page_size: int) -> Path:
        """Write one line per page, each a JSON array of `page_size` nested rows."""
        query = f"""select to_json(list({_NESTED_ROW_SQL} order by order_id)) from ({self.sql})
            group by (order_id - 1) // {page_size} order by min(order_id)"""
        options = "(format csv, header false, quote '', escape '', delimiter '\t')"
        return self._get_or_generate(f"pages-of-{page_size}.txt", lambda path: _export_query(query, path, options))

    def write_small_csvs(self, rows_per_file: int) -> list[Path]:
        def split_csv(directory: Path) -> None:
            directory.mkdir()
            header, *lines = self.write_csv().read_bytes().splitlines(keepends=True)
            for index, batch in enumerate(batched(lines, rows_per_file, strict=False)):
                (directory / f"{index:05}.csv").write_bytes(header + b"".join(batch))

        return sorted(self._get_or_generate(f"files-of-{rows_per_file}", split_csv).iterdir())

    def _write_markup(self, name: str, document_template: str, row_template: str) -> Path:
        def write_document(path: Path) -> None:
            rows = duckdb.sql(f"select columns(*)::varchar from ({self.sql})").fetchall()
            path.write_text(document_template.format("\n".join(row_template.format(*row) for row in rows)))

        return self._get_or_generate(name, write_document)

    def _export_columns(self, name: str, columns_sql: str, options: str = "") -> Path:
        query = f"select {columns_sql} from ({self.sql})"
        return self._get_or_generate(name, lambda path: _export_query(query, path, options))

    def _get_or_generate(self, name: str, generate: Callable[[Path], None]) -> Path:
        path = _INPUT_DIRECTORY / f"{self.row_count}-{self.offset}-{self.revision}-{name}"
        if not path.exists():
            _INPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=_INPUT_DIRECTORY) as temp_directory:
                temp_path = Path(temp_directory) / name
                generate(temp_path)
                temp_path.replace(path)
        return path


def _export_query(query: str, path: Path, options: str = "") -> None:
    with duckdb.connect() as connection:
        connection.execute(f"copy ({query}) to ? {options}", [str(path)])


def describe_input(orders: Orders, path: Path) -> str:
    return f"{orders.row_count:,} rows, {path.stat().st_size / 1e6:,.1f} MB"
