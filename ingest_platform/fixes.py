"""Remedies as data: the changes to a source's settings that resolve an error."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from ingest_platform.redaction import redact


@dataclass(frozen=True)
class Fix:
    """One alternative that the command line prints and the web UI renders. The field names are `--json` keys."""

    label: str
    """An imperative phrase for a user who does not know the settings, such as "Set the bad rows aside"."""
    settings: dict[str, Any] = field(default_factory=dict, hash=False)
    """A JSON Merge Patch (RFC 7396) for the source's YAML document: mappings merge, and None deletes a key."""
    prompt: str | None = None
    """The setting whose value the user must supply, if the error cannot propose one."""


def make_column_fix(label: str, column_name: str, **column_settings: Any) -> Fix:
    return Fix(label, {"columns": {column_name: column_settings}})


def format_fixes(fixes: Iterable[Fix]) -> list[str]:
    """Return a line for each fix that has settings. Each code span is a line to paste into the source's file."""
    lines = []
    for fix in fixes:
        entries = [
            f"remove `{key}`" if value is None else f"`{key}: {json.dumps(value, ensure_ascii=False)}`"
            for key, value in fix.settings.items()
        ]
        if entries:
            lines.append(f"- {fix.label}: {' and '.join(entries)}")
    return lines


def redact_fixes(fixes: Iterable[Fix]) -> tuple[Fix, ...]:
    """Omit each fix that contains a registered secret, because a masked value would be a wrong setting."""
    return tuple(fix for fix in fixes if not _contains_secret(asdict(fix)))


def _contains_secret(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_contains_secret, (*value, *value.values())))
    if isinstance(value, list | tuple):
        return any(map(_contains_secret, value))
    return isinstance(value, str) and redact(value) != value


def encode_fixes(fixes: tuple[Fix, ...]) -> str | None:
    return json.dumps([asdict(fix) for fix in fixes]) if fixes else None


def decode_fixes(text: str | None) -> tuple[Fix, ...]:
    return tuple(Fix(**values) for values in json.loads(text)) if text else ()
