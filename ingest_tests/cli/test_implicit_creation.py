"""The workspaces and sources that `load` and `new` create."""

import pytest

from ingest_platform.cli.main import run_command
from ingest_platform.errors import Code


@pytest.mark.parametrize("arguments", ["load other ../rows.csv", "new other", "undo 1"])
def test_command_in_subdirectory_creates_no_nested_workspace(workspace, monkeypatch, capsys, arguments):
    workspace.load_content("k,n\na,1\n", "rows.csv")
    directory = workspace.root / "sources"
    monkeypatch.delenv("INGEST_HOME")
    monkeypatch.chdir(directory)
    assert run_command(arguments.split()) == 2
    assert capsys.readouterr().err.startswith(Code.INVALID_USAGE)
    assert [path.name for path in directory.iterdir()] == ["feed.yaml"]


@pytest.mark.parametrize("arguments", ["load other ../rows.csv", "new other"])
def test_explicit_home_creates_workspace_with_gitignore(workspace, monkeypatch, arguments):
    workspace.load_content("k,n\na,1\n", "rows.csv")
    directory = workspace.root / "nested"
    directory.mkdir()
    monkeypatch.setenv("INGEST_HOME", str(directory))
    monkeypatch.chdir(directory)
    assert run_command(arguments.split()) == 0
    assert {".env", "/data/"} <= set((directory / ".gitignore").read_text().splitlines())


def test_existing_gitignore_is_not_overwritten(workspace):
    (workspace.root / "sources").rmdir()
    path = workspace.write_file("*.log\n", ".gitignore")
    workspace.load_content("k,n\na,1\n")
    assert path.read_text() == "*.log\n"


def test_new_source_is_reported_with_similar_name(workspace):
    assert "sources/inv.yaml" in workspace.load_content("k,n\na,1\n", source="inv")
    assert "sources/inv.yaml" not in workspace.load_content("k,n\nb,2\n", source="inv")
    assert "meant inv" in workspace.load_content("k,n\nc,3\n", source="ivn")
