"""A dry run predicts the outcome of a load from only the stored rows that it affects."""

import random

import pytest

from ingest_platform.pipeline.pipeline import Pipeline
from ingest_platform.warehouse.memory_store import MemoryStore

SETTINGS = {
    "default": {},
    "append": {"update": "append"},
    "upsert": {"unique_key": "item_id", "duplicate_keys": "last", "bad_rows": "quarantine", "max_bad_rows": 99},
    "filtered upsert": {"unique_key": "item_id, day", "duplicate_keys": "last", "filter": "amount > 3"},
    "replace by day": {"replace_by": "day"},
    "replace by file": {"replace_by": "_file"},
    "replace": {"update": "replace"},
}


def generate_csv(rng, fraction):
    ids = ["1", "2", "3", "3.0", "4", "a.b", "a.c"] if fraction else ["1", "2", "3", "4", "a.b"]
    rows = (f"{rng.choice(ids)},2026-01-0{rng.randint(1, 4)},{rng.randint(1, 9)}{fraction}\n" for _ in range(8))
    return "item_id,day,amount\n" + "".join(rows)


@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
def test_dry_run_equals_the_load(workspace, settings):
    rng = random.Random(23)
    workspace.write_source(**settings)
    workspace.load_content(generate_csv(rng, ""), "a.csv")
    paths = [workspace.write_file(generate_csv(rng, ".5"), name) for name in ("a.csv", "b.csv")]
    pipeline = Pipeline(workspace.open_workspace())
    result = pipeline.simulate_changes(pipeline.workspace.read_source("feed"), paths)
    loads = sorted(pipeline.load_files("feed", paths), key=lambda load: load.load_id)
    pipeline.publish_changes()
    for preview, load in zip(result.previews, loads, strict=True):
        assert (preview.error.code if preview.error else None) == load.error_code
        assert preview.error or (preview.row_count, preview.rows_replaced) == (load.rows_loaded, load.rows_replaced)
    [total] = result.change.totals
    assert [(result.change.rows_after, total.after)] == workspace.run_sql("select count(*), sum(amount) from feed")


@pytest.mark.parametrize("settings", [{}, {"unique_key": "item_id"}, {"replace_by": "day"}])
def test_only_affected_rows_are_copied(workspace, monkeypatch, settings):
    workspace.write_source(**settings)
    workspace.load_content("item_id,day,amount\n" + "".join(f"{day},2026-01-{day},1\n" for day in range(10, 30)))
    copied_counts = []
    original_close = MemoryStore.close

    def close_store(store):
        with store.open() as connection:
            copied_counts.extend(connection.execute("select count(*) from _copied_rows").fetchall())
        original_close(store)

    monkeypatch.setattr(MemoryStore, "close", close_store)
    workspace.run_command(
        "preview",
        "feed",
        workspace.write_file("item_id,day,amount\n12,2026-01-12,5\n77,2026-01-12,5\n78,2026-01-12,5\n"),
    )
    assert copied_counts == [(1,)]


def test_changed_rows_skip_unchanged_and_new_keys(workspace):
    workspace.write_source(unique_key="item_id")
    unchanged = "item_id,low,high\n" + "".join(f"a{index},1,2\n" for index in range(50))
    workspace.load_content(f"{unchanged}x,1,2\ny,,2\nz,5,5\n")
    path = workspace.write_file(f"{unchanged}b,7,7\nx,2,1\ny,0,2\n")
    pipeline = Pipeline(workspace.open_workspace())
    result = pipeline.simulate_changes(pipeline.workspace.read_source("feed"), [path])
    assert [(row.version, *row.values.values()) for row in result.change.changed_rows] == [
        ("before", "x", 1, 2),
        ("after", "x", 2, 1),
        ("before", "y", None, 2),
        ("after", "y", 0, 2),
    ]


def test_changed_rows_include_a_row_that_the_filter_deletes(workspace):
    workspace.write_source(unique_key=["k"], filter="amt <> 7")
    workspace.load_content("k,amt\n1,5\n2,6\n")
    path = workspace.write_file("k,amt\n1,5\n2,7\n3,7\n")
    [preview] = workspace.run_json("preview", "feed", path)
    assert preview["table"]["changed_rows"] == [{"version": "before", "values": {"k": 2, "amt": 6}}]
