"""The base class of the settings models, and their shared value types."""

import re
from datetime import UTC, datetime
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, TypeAliasType, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo, model_validator


class ConflictingSettingsError(ValueError):
    """Raised by a validator for settings that are valid individually but not in combination."""


class SettingsModel(BaseModel):
    """A frozen model that rejects unknown keys. A field's docstring is its description in the JSON Schema."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
    )

    deferred: ClassVar[frozenset[str]] = frozenset()
    """Keys whose `${env:…}` references remain in the model; their consumer calls `Environment.resolve_references`."""

    @model_validator(mode="before")
    @classmethod
    def _prepare_document(cls, document: Any, info: ValidationInfo) -> Any:
        """Reject unknown keys, and resolve the `${env:…}` references of the keys that are not deferred."""
        if not isinstance(document, dict):
            return document
        annotations = {field.alias or name: field.annotation for name, field in cls.model_fields.items()}
        for key in document:
            if key not in annotations:
                hint = _suggest_choice(str(key), list(annotations)) or "If it belongs below another key, indent it."
                raise ValueError(f"unknown key {key!r}. {hint}\n  The valid keys are: {', '.join(sorted(annotations))}")
        environment = (info.context or {}).get("environment")
        if environment is None:
            return document
        resolved_document = dict(document)
        for key, value in document.items():
            # A nested model resolves its own references, because it has its own deferred keys.
            is_nested_model = isinstance(value, dict) and _contains_settings_model(annotations[key])
            if key not in cls.deferred and not is_nested_model:
                resolved_document[key] = environment.resolve_references(value)
        return resolved_document


def _contains_settings_model(annotation: Any) -> bool:
    if isinstance(annotation, TypeAliasType):
        return _contains_settings_model(annotation.__value__)
    if isinstance(annotation, type) and issubclass(annotation, SettingsModel):
        return True
    return any(_contains_settings_model(argument) for argument in get_args(annotation))


def format_choices(invalid_value: str, choices: list[str]) -> str:
    """Return sentences for an error message that list `choices` and suggest the closest to `invalid_value`."""
    return f"{_suggest_choice(invalid_value, choices)} The choices are: {', '.join(choices) or 'none yet'}.".lstrip()


def _suggest_choice(invalid_value: str, choices: list[str]) -> str:
    close_matches = get_close_matches(invalid_value, choices, n=1)
    return f"Did you mean {close_matches[0]!r}?" if close_matches else ""


def split_comma_list(raw_value: Any) -> Any:
    """Convert a comma-separated string or a single integer to a list. Return other values unchanged."""
    if isinstance(raw_value, str):
        return [item.strip() for item in raw_value.split(",") if item.strip()]
    if isinstance(raw_value, int) and not isinstance(raw_value, bool):
        return [raw_value]
    return raw_value


def _check_schedule(schedule: str) -> str:
    from cronsim import CronSim, CronSimError

    try:
        if len(schedule.split()) != 5:
            raise CronSimError("expected five fields")
        CronSim(schedule, datetime.now(UTC))
    except CronSimError as error:
        raise ValueError(f"not a cron schedule such as '0 2,14 * * *': {error}") from None
    return schedule


def check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,99}", name):
        raise ValueError("a name must start with a letter and contain at most 100 letters, digits and underscores")
    return name


StringList = Annotated[tuple[str, ...], BeforeValidator(split_comma_list, json_schema_input_type=list[str | int] | str)]
Schedule = Annotated[str, AfterValidator(_check_schedule)]
