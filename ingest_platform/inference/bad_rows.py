"""Enforces the `bad_rows` and `max_bad_rows` settings, and builds the errors for bad rows."""

from ingest_platform.config.source import Source
from ingest_platform.errors import Code, DeliveryRejectedError
from ingest_platform.fixes import Fix, make_column_fix
from ingest_platform.inference.options import ColumnParseOptions
from ingest_platform.parsers.base import LogicalType

_MAX_COUNTED_ROWS = 1000


class BadRowCounter:
    """Counts the bad rows of one delivery."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._first_error: DeliveryRejectedError | None = None
        self.count = 0

    def record_error(self, error: DeliveryRejectedError) -> None:
        """Count the bad row that `error` describes.

        With `bad_rows: refuse`, counting continues for a while, so that the remedy can state a sufficient limit.
        """
        self._first_error = self._first_error or error
        self.count += 1
        if self._source.bad_rows == "refuse" and self.count > _MAX_COUNTED_ROWS:
            option = f"set `bad_rows: quarantine` and a `max_bad_rows` for more than {_MAX_COUNTED_ROWS:,} bad rows"
            raise _extend_remedy(
                self._first_error,
                option,
                Fix("Set the bad rows aside, up to a limit", {"bad_rows": "quarantine"}, "max_bad_rows"),
            )

    def check_limit(self, valid_row_count: int) -> None:
        """Reject the delivery, with the code and location of its first bad row, unless all can be quarantined."""
        error = self._first_error
        if error is None:
            return
        limit = self._source.max_bad_rows
        total_row_count = self.count + valid_row_count
        is_exceeded = limit.is_exceeded(self.count, total_row_count)
        fix = make_quarantine_fix(self._source, self.count, total_row_count)
        if self._source.bad_rows == "refuse":
            if not valid_row_count:
                raise DeliveryRejectedError(error.code, error.cause, error.where, f"{error.remedy}.", error.fixes)
            limit_setting = f" and `max_bad_rows: {self.count}`" if is_exceeded else ""
            raise _extend_remedy(error, f"set `bad_rows: quarantine`{limit_setting} to load the other rows", fix)
        if is_exceeded:
            cause = f"{error.cause} Bad rows: {self.count:,} of {total_row_count:,}, and `max_bad_rows` is {limit}."
            remedy = f"{error.remedy}; or increase `max_bad_rows`."
            raise DeliveryRejectedError(error.code, cause, error.where, remedy, [*error.fixes, fix])


def make_quarantine_fix(source: Source, bad_row_count: int, total_row_count: int) -> Fix:
    settings: dict[str, object] = {"bad_rows": "quarantine"}
    if source.max_bad_rows.is_exceeded(bad_row_count, total_row_count):
        settings["max_bad_rows"] = bad_row_count
    return Fix("Set that row aside" if bad_row_count == 1 else f"Set the {bad_row_count:,} bad rows aside", settings)


def _extend_remedy(error: DeliveryRejectedError, option: str, fix: Fix) -> DeliveryRejectedError:
    return DeliveryRejectedError(
        error.code, error.cause, error.where, f"{error.remedy}; or {option}.", [*error.fixes, fix]
    )


def make_invalid_value_error(
    source: Source, column_name: str, options: ColumnParseOptions, location: str, is_padded_row: bool
) -> DeliveryRejectedError:
    expected = _describe_expected_value(options)
    if is_padded_row:
        cause = f"the row has too few cells, and this value is not {expected}."
        return DeliveryRejectedError(Code.INVALID_CSV_ROW, cause, location, "Correct the file")
    remedy = (
        f"Correct the file, or set `columns: {{{column_name}: text}}` (or the correct type or format) "
        f"and run `ingest rebuild {source.name}`"
    )
    fixes = [make_column_fix(f"Treat {column_name} as text", column_name, type="text", format=None)]
    if options.logical_type == "date":
        fixes.append(Fix("Change the date format", prompt="date_format"))
    elif options.logical_type == "duration":
        fixes.append(make_column_fix("Read 02:30 as minutes and seconds", column_name, type="duration", format="mm:ss"))
        fixes.append(make_column_fix("Read 02:30 as hours and minutes", column_name, type="duration", format="HH:mm"))
    return DeliveryRejectedError(
        Code.CSV_COLUMN_TYPE_MISMATCHED, f"the value is not {expected}.", location, remedy, fixes
    )


def _describe_expected_value(options: ColumnParseOptions) -> str:
    match options.logical_type:
        case "number":
            return _describe_expected_number(options)
        case "date":
            date_format = options.format or options.date_format or " or ".join(_list_conventions(options, "date"))
            details = ", ".join(filter(None, (date_format, options.unit)))
            return f"a date ({details})" if details else "a date"
        case "duration":
            return "a duration such as 1:02:03 (02:30 requires `format: mm:ss` or `format: HH:mm`)"
        case "array":
            return "a JSON array"
        case _:
            return "true or false"


def _describe_expected_number(options: ColumnParseOptions) -> str:
    if options.key_type == "integer":
        return "an integer without a fraction, like the other values of this key"
    if options.unit == "%":
        description = "a percentage"
    elif options.unit:
        description = f"an amount in {options.unit}"
    else:
        description = "a number"
    separators = _list_conventions(options, "number")
    if len(separators) == 1:
        description += f" with the decimal separator {separators[0]!r}"
    return description


def _list_conventions(options: ColumnParseOptions, logical_type: LogicalType) -> list[str]:
    conventions = {options.get_configured_convention(logical_type), *options.conventions.values()}
    return sorted(filter(None, conventions))
