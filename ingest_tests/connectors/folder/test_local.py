"""Inboxes and local folder sources."""

import os
import time
from datetime import timedelta

import pytest

from ingest_platform.connectors.folder import file_connector, versions
from ingest_platform.models.delivery import get_utc_now
from ingest_tests.support.connectors import list_pending
from ingest_tests.support.folder_servers import LocalDirectory


@pytest.fixture
def directory(workspace):
    workspace.write_source(kind="folder", path="drop/*.csv")
    return LocalDirectory(workspace.root / "drop")


def test_an_inbox_loads_each_file_once_and_leaves_it_there(workspace):
    workspace.write_source()
    inbox = LocalDirectory(workspace.open_workspace().get_inbox_directory("feed"))
    ignored_names = [".DS_Store", "~$a.xlsx", "b.csv.crdownload", "b.csv.part", "Thumbs.db", "done/c.csv"]
    for name in ["a.csv", *ignored_names]:
        inbox.write_file(name, f"name,n\n{name},1\n")
    workspace.run_command("sync")
    workspace.run_command("sync")
    assert workspace.get_rows("_file") == [("a.csv",)]
    assert len(workspace.run_json("loads", "feed")) == 1
    assert (inbox.path / "a.csv").exists()


def test_a_missing_inbox_is_empty_and_a_missing_folder_is_an_error(workspace):
    workspace.write_source()
    assert "does not exist" in workspace.run_command("check")
    assert list_pending(workspace) == []
    workspace.write_source(kind="folder", path="unmounted/*.csv")
    assert "NO_FILE_MATCHING_SETTING" in workspace.run_command("sync", exit_code=1)


def test_sync_waits_for_a_file_that_was_just_written(workspace, directory):
    directory.write_file("a.csv", "name,n\na,1\n", time.time())
    workspace.run_command("sync")
    assert workspace.get_rows("n") == [(1,)]


def test_a_growing_file_is_deferred_and_other_files_load(workspace, directory, monkeypatch, caplog):
    workspace.write_source(kind="folder", path="drop", settle_seconds=600)
    directory.write_file("a.csv", "name,n\na,1\n")
    directory.write_file("b.csv", "name,n\nb,2", time.time())
    assert len(list_pending(workspace)) == 1
    monkeypatch.setattr(
        file_connector, "sleep", lambda _: directory.write_file("b.csv", "name,n\nb,2000\n", time.time())
    )
    workspace.run_command("sync")
    assert workspace.get_rows("n") == [(1,)]
    assert "'b.csv'" in caplog.text


def test_a_file_dated_in_the_future_loads(workspace, directory):
    workspace.write_source(kind="folder", path="drop/", settle_seconds=0.01)
    directory.write_file("a.csv", "name,n\na,1\n", time.time() + 7200)
    assert len(list_pending(workspace)) == 1
    workspace.run_command("sync")
    assert workspace.get_rows("n") == [(1,)]


def test_upserts_are_ordered_by_mtime_not_by_name(workspace, directory):
    workspace.write_source(kind="folder", path="drop/*.csv", unique_key="name")
    directory.write_file("z.csv", "name,n\na,1\n")
    directory.write_file("a.csv", "name,n\na,2\n")
    workspace.run_command("sync")
    assert workspace.get_rows("n") == [(2,)]


def test_a_copy_restored_with_its_old_mtime_is_loaded_again(workspace, directory):
    for n, modified in (1, 1_700_000_000), (2, 1_700_000_500), (1, 1_700_000_000):
        directory.write_file("a.csv", f"name,n\na,{n}\n", modified)
        workspace.run_command("sync")
        assert workspace.get_rows("n") == [(n,)]
    assert list_pending(workspace) == []
    workspace.run_command("rebuild", "feed")
    assert workspace.get_rows("n") == [(1,)]


def test_an_undone_file_is_not_fetched_again(workspace, directory):
    for n in 1, 2:
        directory.write_file("a.csv", f"name,n\na,{n}\n")
        workspace.run_command("sync")
    workspace.run_command("undo", workspace.run_json("loads", "feed")[0]["load_id"])
    workspace.run_command("sync")
    assert workspace.get_rows("n") == [(1,)]


def test_widening_the_glob_counts_no_file_twice(workspace, directory):
    workspace.write_source(kind="folder", path="drop/2026/*.csv")
    directory.write_file("2026/a.csv", "name,n\na,1\n")
    workspace.run_command("sync")
    workspace.write_source(kind="folder", path="drop/*/*.csv")
    directory.write_file("2026/a.csv", "name,n\na,2\n")
    directory.write_file("2027/a.csv", "name,n\na,3\n")
    workspace.run_command("sync")
    assert workspace.get_rows("n") == [(2,), (3,)]


def test_a_failed_file_is_pending_again_after_an_hour(workspace, directory, monkeypatch):
    workspace.write_settings(limits={"download_size": 5})
    directory.write_file("a.csv", "name,n\na,1\n")
    before = list_pending(workspace)
    workspace.run_command("sync", exit_code=1)
    assert list_pending(workspace) == []
    monkeypatch.setattr(versions, "get_utc_now", lambda: get_utc_now() + timedelta(minutes=61))
    assert list_pending(workspace) == before


def test_symlinks_and_non_utf8_names_load_and_pipes_and_cycles_are_skipped(workspace, directory):
    workspace.write_source(kind="folder", path="drop/**")
    directory.write_file("../elsewhere.csv", "name,n\na,1\n")
    directory.write_file(os.fsdecode(b"caf\xe9.csv"), "name,n\nb,2\n")
    for name, target in ("link.csv", "../elsewhere.csv"), ("broken.csv", "gone"), ("circle", "."), ("self", "self"):
        (directory.path / name).symlink_to(target)
    os.mkfifo(directory.path / "pipe.csv")
    workspace.run_command("sync")
    assert workspace.get_rows("_file, n") == [("caf\\xe9.csv", 2), ("link.csv", 1)]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"path": "ftp://127.0.0.1/*.csv"}, "s3, sftp, onedrive"),
        ({"path": "drop/**.csv"}, "entire path component"),
        ({"path": "sftp:///*.csv"}, "one bucket, server or drive"),
        ({"path": "sftp://127.0.0.1:ssh/*.csv"}, "Port"),
        ({"path": "sftp://ann:hunter22@127.0.0.1:1/*.csv"}, "belongs in `options`"),
        ({"path": "sftp://127.0.0.1:1/*.csv", "options": {"pasword": "hunter22"}}, "Did you mean 'password'"),
        ({"path": "drop", "options": {"password": "hunter22"}}, "INVALID_OPTION_COMBINATION"),
        ({"path": "${env:NO_SUCH_FOLDER}/*.csv"}, "MISSING_ENV"),
    ],
)
def test_invalid_settings_are_reported_without_secrets(workspace, settings, expected):
    workspace.write_source(kind="folder", **settings)
    output = workspace.run_command("check", exit_code=2)
    assert expected in output
    assert "hunter22" not in output


@pytest.mark.parametrize(("path", "expected_rows"), [("drop", [("a", 1)]), ("drop/manifest.csv", [("b", 2)])])
def test_documentation_file_is_skipped_unless_path_names_it(workspace, path, expected_rows):
    workspace.write_file("k,v\na,1\n", "drop/january.csv")
    workspace.write_file("k,v\nb,2\n", "drop/manifest.csv")
    workspace.write_file("Notes\nAsk Ann\n", "drop/README.txt")
    workspace.write_source(kind="folder", path=path, settle_seconds=0)
    workspace.run_command("sync")
    assert workspace.get_rows() == expected_rows
