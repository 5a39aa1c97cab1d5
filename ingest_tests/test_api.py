"""The Python API."""

import subprocess
import sys
from datetime import date

import pytest

from ingest_platform import Code, Ingest, IngestError


def test_load_raises_first_refusal_after_loading_other_files(workspace):
    ingest = Ingest(workspace.root)
    (load,) = ingest.load("feed", workspace.write_file("day,n\n2026-01-01,1\n"))
    assert (load.status, load.rows_loaded, load.actor) == ("loaded", 1, "python")
    with pytest.raises(IngestError) as raised:
        ingest.load("feed", workspace.write_file("other\nx\n"), workspace.write_file("day,n\n2026-01-02,2\n"))
    assert raised.value.code == Code.INVALID_CSV_WRONG_COLUMNS
    assert ingest.sql("select sum(n) as n from feed").to_pylist() == [{"n": 3}]
    assert [load.status for load in ingest.load("feed", workspace.write_file(""), check=False)] == ["refused"]
    assert ingest.query("feed", "day", grain="year").to_pylist() == [{"day": date(2026, 1, 1), "n": 3}]


def test_sync_fetches_date_range(workspace, start_server):
    server = start_server(lambda request: [{"n": 1}])
    workspace.write_source(kind="url", url=f"{server.url}/?day=$date")
    ingest = Ingest(workspace.root)
    assert len(ingest.sync("feed", first="2026-01-01", last=date(2026, 1, 3))) == 3
    assert ingest.query("feed", first="2026-01-02").to_pylist() == [{"n": 2}]


def test_package_import_loads_no_heavy_dependency():
    script = "import sys, ingest_platform; print({'duckdb', 'pyarrow', 'pydantic', 'dagster'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_refused_load_error_has_location_and_remedy(workspace):
    ingest = Ingest(workspace.root)
    ingest.load("feed", workspace.write_file("name,spend\na,1\n"))
    with pytest.raises(IngestError) as raised:
        ingest.load("feed", workspace.write_file("name,spend\nb,2\nc,pending\n", "february.csv"))
    error = raised.value
    assert error.code == Code.CSV_COLUMN_TYPE_MISMATCHED
    assert error.where == "february.csv, line 3, column 'spend', value 'pending'"
    assert error.where not in error.cause
    assert error.remedy


def test_load_accepts_iterables_of_paths(workspace):
    paths = [workspace.write_file(f"k,n\n{key},1\n", f"{key}.csv") for key in "abc"]
    Ingest(workspace.root).load("feed", [str(paths[0]), paths[1]], workspace.root.glob("c.*"))
    assert workspace.get_rows("k") == [("a",), ("b",), ("c",)]
