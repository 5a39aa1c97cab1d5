"""Exit codes and start-up imports of the `ingest` command."""

import subprocess
import sys
from importlib.metadata import version

import pytest

from ingest_platform.errors import Code
from ingest_platform.workspace import Workspace


def test_help_imports_no_heavy_dependency():
    script = (
        "import sys; from ingest_platform.cli.main import run_command; run_command(['--help']); "
        "print({'duckdb', 'pyarrow', 'pydantic', 'httpx', 'dagster'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.splitlines()[-1] == "set()"


def test_help_lists_every_command_without_truncation(workspace):
    output = workspace.run_command("-h")
    assert "rebuild" in output
    assert "..." not in output.partition("Commands:")[2]


def test_version_is_that_of_the_installed_package(workspace):
    assert workspace.run_command("--version").split() == ["ingest-platform", version("ingest-platform")]


@pytest.mark.parametrize("command", ["status", "sync", "check"])
def test_workspace_without_sources_suggests_creating_one(workspace, command):
    assert "ingest new" in workspace.run_command(command)


def test_note_is_printed_below_its_own_load(workspace):
    titled_path = workspace.write_file("Report\nk,n\na,1\nb,2\n", "titled.csv")
    plain_path = workspace.write_file("k,n\nc,3\n", "plain.csv")
    workspace.write_source()
    first_line, note, last_line = workspace.run_command("load", "feed", titled_path, plain_path).splitlines()
    assert "titled.csv" in first_line
    assert "1 title row" in note
    assert "plain.csv" in last_line


@pytest.mark.parametrize(
    ("commands", "unused_modules"),
    [
        (["load feed rows.csv"], {"httpx", "dagster", "rich", "lxml", "openpyxl", "fastexcel", "pyarrow.dataset"}),
        (["status", "loads feed", "query feed", "sql select(1)"], {"httpx", "dagster", "chardet", "pyarrow.compute"}),
    ],
)
def test_command_imports_only_the_libraries_that_it_uses(workspace, commands, unused_modules):
    workspace.load_content("k,clicks\na,1\n")
    (workspace.root / "rows.csv").write_text("k,clicks\nb,2\n")
    script = (
        "import sys; from ingest_platform.cli.main import run_command; "
        "assert not any(run_command(command.split()) for command in sys.argv[1:]); print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, *commands], cwd=workspace.root, text=True)
    assert unused_modules & set(output.splitlines()[-1].split()) == set()


@pytest.mark.parametrize(
    "arguments",
    [
        "prune --older-than soon",
        "sync feed --from 2026-01-01 --to 2026-01-02",
        "query feed --json --output out.csv",
    ],
)
def test_invalid_usage_exits_with_code_2(workspace, arguments):
    workspace.write_source()
    assert Code.INVALID_USAGE in workspace.run_command(*arguments.split(), exit_code=2)


def test_unexpected_error_is_wrapped_unless_debugging(workspace, monkeypatch):
    def raise_error(self):
        raise RuntimeError("injected")

    monkeypatch.setattr(Workspace, "list_source_names", raise_error)
    monkeypatch.delenv("INGEST_DEBUG", raising=False)
    assert workspace.run_command("status", exit_code=1).startswith(Code.INTERNAL_ERROR)
    monkeypatch.setenv("INGEST_DEBUG", "1")
    with pytest.raises(RuntimeError, match="injected"):
        workspace.run_command("status")


@pytest.mark.parametrize("command", ["load", "loads", "undo", "up", "preview", "sync"])
def test_help_shows_no_python_types(workspace, command):
    assert not set("{}<>") & set(workspace.run_command(command, "--help"))


@pytest.mark.parametrize("arguments", ["undo inv", "up --port 65536", "loads feed --limit 0", "sync --from 2026-02-30"])
def test_invalid_parameter_value_is_quoted(workspace, arguments):
    assert f"{arguments.split()[-1]!r} is not a" in workspace.run_command(*arguments.split(), exit_code=2)
