"""Settings of `kind: url`."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, model_validator

from ingest_platform.config.accounts import Accounts
from ingest_platform.config.model import ConflictingSettingsError, Schedule, SettingsModel, StringList, format_choices
from ingest_platform.config.placeholders import (
    find_placeholder_names,
    find_references,
    reject_misspelled_placeholders,
    validate_request_date_format,
)
from ingest_platform.config.requests import RequestSettings, ResponseRule, Step
from ingest_platform.config.source import Source, UpdatePolicy
from ingest_platform.models.orchestration import Orchestration
from ingest_platform.models.partitioning import AccountQuery, DailyPartitioning

_RATE_LIMIT = re.compile(r"(?P<count>[1-9]\d*) ?/ ?(?P<unit>second|minute|hour|day)")
_SECONDS_BY_UNIT = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400}
_MISTYPED_DATE = re.compile(r"\{\{ ?date ?\}\}|(?<=[$=/'])\{date\}|\$(?:Date|DATE)\b")
_DEFAULT_REFRESH_DAYS = 2
_PLACEHOLDER_MODES = ("page", "offset", "cursor")


def _validate_rate_limit(rate: str) -> str:
    if not _RATE_LIMIT.fullmatch(rate):
        raise ValueError("must be a count per second, minute, hour or day, such as 600/minute")
    return rate


def _require_together(name: str, placeholders: frozenset[str], setting: str, is_set: bool) -> None:
    if (name in placeholders) != is_set:
        raise ConflictingSettingsError(
            f"${name} in the request and {setting} require each other ($${name} sends a literal ${name})"
        )


class Pagination(SettingsModel):
    mode: Literal["page", "offset", "cursor", "next_url", "link_header", "none"]
    """How the next page is requested; `none` loads only the first page, even if it indicates more."""
    first_page: Literal[0, 1] = 1
    """The first value of `$page`. If it is not set, page 0 may be requested to verify that it has no rows."""
    page_size: PositiveInt | None = None
    """The value of `$limit`."""
    total_count_path: str | None = None
    """The JSON path of the row count of all pages."""
    total_pages_path: str | None = None
    """The JSON path of the page count."""
    cursor_path: str | None = None
    """The JSON path of the next `$cursor`."""
    next_url_path: str | None = None
    """The JSON path of the next page's URL."""
    has_more_path: str | None = None
    """The JSON path of the flag that indicates more pages."""

    @property
    def json_paths(self) -> list[str]:
        paths = self.total_count_path, self.total_pages_path, self.cursor_path, self.next_url_path, self.has_more_path
        return [path for path in paths if path]

    @model_validator(mode="after")
    def _validate_mode_paths(self) -> Self:
        for mode, path in ("cursor", self.cursor_path), ("next_url", self.next_url_path):
            if (self.mode == mode) != bool(path):
                raise ConflictingSettingsError(f"`mode: {mode}` and `{mode}_path` require each other")
        return self


class UrlSource(Source, RequestSettings):
    kind: Literal["url"]
    """A report API, fetched day by day, or as a full list if there is no `$date`."""
    new_columns: Literal["add", "refuse"] = "add"
    date_column: str | None = "_date"
    request_date_format: Annotated[str, AfterValidator(validate_request_date_format)] = "yyyy-MM-dd"
    """The format of `$date`, `$endDate` and `$plusOneDate`, as a date-fns pattern."""
    connection: str | None = None
    """The `token` or `google` connection that supplies `$token`."""
    pagination: Pagination | None = None
    """How to request the pages after the first."""
    ignore_paths: StringList = ()
    """JSON paths and header names that look like a total, a next page or an error, but do not describe the rows."""
    accounts: Accounts = ()
    """Ids, records with an `id`, or `{sql: QUERY}`: one series of requests each, as `$account`, into one table."""
    steps: tuple[Step, ...] = ()
    """Requests that are made first, in order, such as creating a report and polling it."""
    responses: tuple[ResponseRule, ...] = ()
    """Rules for responses. The first that matches decides whether one is data, empty, temporary or a failure."""
    window_days: int | None = Field(None, ge=1, le=1000)
    """The maximum number of consecutive days in one request, from `$date` to `$endDate`. Requires `date_column`."""
    backfill_days: int = Field(180, ge=1, le=20_000)
    """The number of complete days that the first sync fetches."""
    refresh_days: int | None = Field(None, ge=0, le=20_000)
    """How many recent days each sync refetches. Unset: two, then earlier ones while their rows change, up to 30."""
    schedule: Schedule = "0 2,14 * * *"
    """The sync schedule, as a cron expression in UTC."""
    concurrency: int = Field(8, ge=1, le=64)
    """The maximum number of concurrent requests, and of unfinished jobs."""
    rate_limit: Annotated[str, AfterValidator(_validate_rate_limit)] | None = None
    """The maximum request rate of all runs together, such as 600/minute."""
    timeout: PositiveFloat = 3600
    """The total timeout of one request, in seconds."""

    @property
    def orchestration(self) -> Orchestration:
        return Orchestration(
            group_name="apis",
            icon="api",
            description="Fetched from an API, one partition for each day.",
            cron_schedule=self.schedule,
            upstream_names=self._list_upstream_names(),
        )

    def _list_upstream_names(self) -> tuple[str, ...]:
        if self.account_query is None:
            return ()
        from ingest_platform.transforms.syntax import list_table_names

        return tuple(name for name in list_table_names(self.account_query.sql) if name.lower() != self.name.lower())

    @property
    def account_query(self) -> AccountQuery | None:
        return self.accounts if isinstance(self.accounts, AccountQuery) else None

    @property
    def first_url(self) -> str:
        return self.steps[0].url if self.steps else self.url

    @cached_property
    def all_templated_settings(self) -> list[Any]:
        return [self.templated_settings, *(step.templated_settings for step in self.steps)]

    @cached_property
    def placeholders(self) -> frozenset[str]:
        """The placeholder names in the steps and in the source's own request."""
        return frozenset(find_placeholder_names(self.all_templated_settings))

    def list_all_references(self, kind: str) -> set[str]:
        """Return the argument of each `${kind:ARGUMENT}` in the steps and in the source's own request."""
        return find_references(self.all_templated_settings, kind)

    @property
    def min_refresh_days(self) -> int:
        return _DEFAULT_REFRESH_DAYS if self.refresh_days is None else self.refresh_days

    @property
    def requires_all_pages(self) -> bool:
        return self.pagination is None or self.pagination.mode != "none"

    @cached_property
    def is_dated(self) -> bool:
        return bool(self.placeholders & {"date", "endDate", "plusOneDate"})

    @property
    def request_interval_seconds(self) -> float:
        match = _RATE_LIMIT.fullmatch(self.rate_limit or "")
        return _SECONDS_BY_UNIT[match["unit"]] / int(match["count"]) if match else 0

    @property
    def partitioning(self) -> DailyPartitioning:
        timezone = self.timezone or "UTC"
        if isinstance(self.accounts, AccountQuery):
            return DailyPartitioning(self.name, timezone, self.backfill_days, None, self.is_dated, self.accounts)
        return DailyPartitioning(self.name, timezone, self.backfill_days, self.accounts or None, self.is_dated)

    @property
    def update_policy(self) -> UpdatePolicy:
        columns = self.unique_key or self.replace_by or ()
        if not columns and self.is_dated:
            columns = ("_date",)
        if self.accounts and "_account" not in columns:
            # One account's delivery must not overwrite another account's rows.
            columns = (*columns, "_account")
        return UpdatePolicy("upsert" if self.unique_key else "replace", columns)

    @model_validator(mode="after")
    def _reject_mistyped_placeholders(self) -> Self:
        """A mistyped $date would be sent literally, and the response would be loaded as a full list."""
        text = " ".join([self.url, *self.headers.values(), *(self.form or {}).values()]).replace("$$", "")
        if not self.is_dated and (match := _MISTYPED_DATE.search(f"{text} {self.json_body}".replace("$$", ""))):
            raise ValueError(f"{match[0]} is not a placeholder; write $date")
        requests: list[RequestSettings] = [*self.steps, self]
        for request in requests:
            reject_misspelled_placeholders(request.url, [request.headers, request.form, request.json_body])
        return self

    @model_validator(mode="after")
    def _validate_update_method(self) -> Self:
        if self.update == "append":
            raise ConflictingSettingsError(
                "`update: append` would duplicate a day's rows when it is refetched; remove it"
            )
        if self.is_dated and self.unique_key and "_date" not in self.unique_key and self.update is None:
            raise ConflictingSettingsError(
                "a `unique_key` without _date merges days; add _date to it, or confirm with `update: upsert`"
            )
        if self.is_dated and self.replace_by and "_date" not in self.replace_by and self.update is None:
            columns = ", ".join(("_date", *self.replace_by))
            raise ConflictingSettingsError(
                f"a `replace_by` without _date lets one day replace the rows of other days; "
                f"write `replace_by: [{columns}]`, or confirm with `update: replace`"
            )
        return self

    @model_validator(mode="after")
    def _validate_placeholders(self) -> Self:
        placeholders = self.placeholders
        pagination = self.pagination
        accounts = self.partitioning.accounts or ()
        has_account_connections = bool(accounts) and all("connection" in account.fields for account in accounts)
        # A query may return the column `connection`.
        may_have_account_connections = has_account_connections or (self.account_query and "token" in placeholders)
        _require_together("token", placeholders, "`connection`", bool(self.connection or may_have_account_connections))
        if not may_have_account_connections or (self.connection and not has_account_connections):
            _require_together("account", placeholders, "`accounts`", bool(self.accounts))
        for name in sorted(self.list_all_references("account") - {"id"}):
            for account in accounts:
                if name not in account.fields:
                    raise ConflictingSettingsError(f"account {account.id} has no field for ${{account:{name}}}")
        for mode in _PLACEHOLDER_MODES:
            is_mode_set = pagination is not None and pagination.mode == mode
            _require_together(mode, placeholders, f"`pagination: {{mode: {mode}}}`", is_mode_set)
        if "limit" in placeholders and not (pagination and pagination.page_size):
            raise ConflictingSettingsError(
                "$limit requires `pagination: {page_size: …}` ($$limit sends a literal $limit)"
            )
        if "refreshToken" in placeholders:
            raise ConflictingSettingsError("$refreshToken is valid only in a token connection; a source uses $token")
        return self

    @model_validator(mode="after")
    def _validate_steps(self) -> Self:
        earlier_names: list[str] = []
        requests: list[RequestSettings] = [*self.steps, self]
        for request in requests:
            for reference in sorted(request.list_references("step")):
                name, _, path = reference.partition(".")
                if name not in earlier_names or not path:
                    choices = format_choices(name, earlier_names)
                    raise ValueError(f"${{step:{reference}}} must be NAME.PATH of an earlier step. {choices}")
            if isinstance(request, Step):
                if request.name in earlier_names:
                    raise ValueError(f"two steps are named {request.name!r}")
                earlier_names.append(request.name)
        return self

    @model_validator(mode="after")
    def _validate_window(self) -> Self:
        if self.window_days is None:
            return self
        if self.date_column in (None, "_date"):
            raise ConflictingSettingsError("`window_days` requires `date_column`, which assigns each row to its day")
        if "date" not in self.placeholders or not self.placeholders & {"endDate", "plusOneDate"}:
            raise ConflictingSettingsError("`window_days` requires $date, and $endDate or $plusOneDate, in the request")
        return self
