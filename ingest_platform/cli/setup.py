"""The `init` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ingest_platform.cli.output import print_message


def init_workspace(
    directory: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="Default: $INGEST_HOME, or the current directory.")
    ] = None,
) -> None:
    """Create a workspace.

    Writes a commented ingest.yaml, and JSON Schemas for editors. Existing settings are not overwritten.
    """
    from ingest_platform.config.json_schema import build_json_schemas
    from ingest_platform.storage.errors import translate_storage_errors
    from ingest_platform.workspace import STARTER_DIRECTORY, Workspace

    root = Workspace(directory).root
    with translate_storage_errors():
        for template in (path for path in STARTER_DIRECTORY.rglob("*") if path.is_file()):
            target_path = root / str(template.relative_to(STARTER_DIRECTORY)).replace("dot-", ".")
            target_path.parent.mkdir(parents=True, exist_ok=True)
            if not target_path.exists():
                target_path.write_bytes(template.read_bytes())
        for subdirectory in "inbox", ".schemas":
            (root / subdirectory).mkdir(exist_ok=True)
        for name, schema in build_json_schemas().items():
            (root / ".schemas" / name).write_text(json.dumps(schema, indent=1), encoding="utf-8")
    print_message(f"A workspace is ready in {root}. In it:")
    print_message("  ingest load sales FILE   loads a spreadsheet into the table `sales`")
    print_message("  ingest new               lists templates for ad platforms, other APIs, mailboxes and folders")
    print_message("  ingest up                runs the schedules, Dagster's UI and the web UI")
