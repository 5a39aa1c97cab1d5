"""Parses parameter values and formats help, without the Python types and pydantic messages that Typer would show."""

from datetime import date
from typing import Any, override

import typer
from typer.core import TyperCommand

_MAX_PORT = 65535


class PlainHelpCommand(TyperCommand):
    """Shows a required argument as `FILE` instead of `{FILE}` and `FILE <list[Path]>`."""

    @override
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.replace("{", "").replace("}", "") for piece in super().collect_usage_pieces(ctx)]

    @override
    def format_options(self, ctx: Any, formatter: Any) -> None:
        records_by_title: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                name, description = record
                title = "Arguments" if parameter.param_type_name == "argument" else "Options"
                records_by_title.setdefault(title, []).append((name.partition(" <")[0], description))
        for title, records in records_by_title.items():
            with formatter.section(title):
                formatter.write_dl(records)


def parse_load_id(text: str) -> int:
    return _parse_integer(text, "a load ID, which is a number that `ingest loads SOURCE` lists")


def parse_limit(text: str) -> int:
    return _parse_integer(text, "a positive integer")


def parse_port(text: str) -> int:
    return _parse_integer(text, f"a port from 1 to {_MAX_PORT}", _MAX_PORT)


def _parse_integer(text: str, description: str, maximum: float = float("inf")) -> int:
    # Typer also passes a default value, which is an int.
    if not str(text).strip().isdecimal() or not 1 <= int(text) <= maximum:
        raise typer.BadParameter(f"{text!r} is not {description}.")
    return int(text)


def parse_day(text: str) -> date:
    try:
        return date.strptime(text, "%Y-%m-%d")
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a valid date such as 2026-01-31.") from None
