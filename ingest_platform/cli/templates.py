"""The `new` command."""

from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from ingest_platform.cli.output import print_message
from ingest_platform.errors import Code, SettingsError

if TYPE_CHECKING:
    from ingest_platform.workspace import Workspace

_TEMPLATE_DIRECTORY = Path(__file__).parent.parent / "templates"
_SCHEMA_COMMENT = "# yaml-language-server: $schema=../.schemas/source.json\n"


def create_source(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="The new source's name. Omit it to list the templates.")
    ] = None,
    template: Annotated[str, typer.Option(metavar="TEMPLATE", help="A template that `ingest new` lists.")] = "url",
) -> None:
    """Create a source from a template, or list the templates.

    Writes sources/NAME.yaml, and adds any connection that it needs to ingest.yaml.

    Example: ingest new meta --template meta_ads
    """
    from ingest_platform.config.environment import ENV_REFERENCE_PATTERN
    from ingest_platform.config.model import format_choices
    from ingest_platform.storage.errors import translate_storage_errors
    from ingest_platform.workspace import Workspace

    texts = {path.stem: path.read_text(encoding="utf-8") for path in sorted(_TEMPLATE_DIRECTORY.glob("*.yaml"))}
    if name is None:
        for template_name, text in texts.items():
            print_message(f"{template_name:<14} {text.splitlines()[0].removeprefix('# ')}")
        return
    if template not in texts:
        cause = f"there is no template {template!r}. {format_choices(template, list(texts))}"
        raise SettingsError(Code.INVALID_USAGE, cause)
    workspace = Workspace()
    if name in workspace.list_source_files():
        raise SettingsError(Code.INVALID_USAGE, f"the source {name} exists already.", remedy="Choose another name.")
    workspace.check_new_source_name(name)
    connection_path = _TEMPLATE_DIRECTORY / "connections" / f"{template}.yaml"
    connection_text = connection_path.read_text(encoding="utf-8") if connection_path.exists() else ""
    with translate_storage_errors():
        path = workspace.ensure_sources_directory() / f"{name}.yaml"
        if connection_text:
            _add_connection(workspace, connection_text)
        schema_comment = _SCHEMA_COMMENT if (workspace.root / ".schemas").is_dir() else ""
        path.write_text(schema_comment + texts[template], encoding="utf-8")
    print_message(f"Wrote {path}. Edit it, then run `ingest check {name}`.")
    if variables := dict.fromkeys(ENV_REFERENCE_PATTERN.findall(texts[template] + connection_text)):
        print_message(f"Set {', '.join(variables)} in the environment or in .env.")


def _add_connection(workspace: Workspace, connection_text: str) -> None:
    """Add the connection to ingest.yaml, keeping its comments. An existing one with the same name is used instead."""
    from io import StringIO

    from ruamel.yaml import YAML

    from ingest_platform.storage.files import write_atomically

    name = connection_text.partition(":")[0]
    if name in workspace.settings.connections:
        print_message(f"It uses the existing connection {name} in ingest.yaml.")
        return
    path = (workspace.root / "ingest.yaml").resolve()
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 4096
    document = yaml.load(text)
    if document is None:
        # A round trip would discard a file that has only comments.
        text = f"{text}\nconnections:\n{indent(connection_text, '  ')}".lstrip()
    else:
        document["connections"] = document.get("connections") or {}
        document["connections"].update(yaml.load(connection_text))
        stream = StringIO()
        yaml.dump(document, stream)
        text = stream.getvalue()
    write_atomically(path, text.encode(), mode=path.stat().st_mode & 0o777 if path.exists() else 0o644)
    print_message(f"Added the connection {name} to ingest.yaml.")
