"""Adds a source's computed columns to typed rows, batch by batch, so that a streamed delivery stays streamed."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs

from ingest_platform.errors import Code, DeliveryRejectedError, format_location
from ingest_platform.formats.tables import ColumnPath, RejectedRow
from ingest_platform.inference.bad_rows import BadRowCounter
from ingest_platform.inference.convert import ConversionResult, FileRejection
from ingest_platform.inference.inferrer import TypedRows
from ingest_platform.inference.naming import is_omitted_column
from ingest_platform.inference.options import ColumnParseOptions
from ingest_platform.inference.resolve import ResolvedColumn
from ingest_platform.inference.schema import Column, Schema
from ingest_platform.inference.spool import Spool
from ingest_platform.inference.stream import BatchStream, ReadMode, StreamAbandonedError
from ingest_platform.models.delivery import Delivery
from ingest_platform.parsers.physical_types import PhysicalType, widen_array
from ingest_platform.transforms.expressions import ROW_ERRORS, BoundColumn, ExpressionEvaluator, Plan
from ingest_platform.transforms.result_types import widen_result_type
from ingest_platform.transforms.sandbox import InvalidSqlError

_BATCHES_PER_QUERY = 12
"""Planning a query takes longer than evaluating it on one batch."""


@dataclass(frozen=True)
class ComputedRows(TypedRows):
    """Typed rows whose `conversion` has the computed columns too, and lacks the rows on which one failed."""

    base: TypedRows = field(kw_only=True)
    computation: _Computation = field(kw_only=True)


def add_computed_columns(
    evaluator: ExpressionEvaluator,
    schema: Schema,
    rows: TypedRows,
    delivery: Delivery,
    spool: Spool,
    mode: ReadMode,
    previous: ComputedRows | None,
) -> ComputedRows:
    """Return `rows` with the computed columns. The values of `previous` are reused if they are still valid."""
    source = evaluator.source
    columns = {column.name: column for column in rows.columns}
    # A column that only other deliveries have is NULL in this one.
    for column in () if source.replaces_whole_table else schema.all_columns:
        if not column.is_computed and not is_omitted_column(source, column.path):
            columns.setdefault(column.name, column)
    try:
        plan = evaluator.bind_columns(list(columns.values()))
    except DeliveryRejectedError as error:
        raise _add_text_causes(error, evaluator, rows) from None
    if previous and previous.computation.can_reuse(rows, plan, mode):
        computation = previous.computation
    elif mode is ReadMode.VERIFY:
        raise StreamAbandonedError
    else:
        computation = _Computation(evaluator, plan, rows, delivery, spool)
    if rows.conversion.batches.is_complete:
        computation.result.batches.read_batches()
    elif any(map(computation.has_untyped_input, plan.columns)):
        raise StreamAbandonedError
    conversion = computation.update_counts()
    computed_columns = [_build_column(evaluator, schema, rows, computation, bound) for bound in plan.columns]
    resolved_columns = {
        column.name: ResolvedColumn(column, ColumnParseOptions(column.logical_type)) for column in computed_columns
    }
    return ComputedRows(
        conversion,
        rows.names | {_get_path(column): column.name for column in computed_columns},
        rows.resolved_columns | resolved_columns,
        (*rows.columns, *computed_columns),
        base=rows,
        computation=computation,
    )


def _add_text_causes(
    error: DeliveryRejectedError, evaluator: ExpressionEvaluator, rows: TypedRows
) -> DeliveryRejectedError:
    """Name the few values, such as `TBD`, that made an input of the expressions text."""
    used_names = {name for expression in evaluator.parse_expressions().values() for name in expression.referenced_names}
    causes = [
        f"{name!r} is text because of {resolved.outliers[0].format_location()}."
        for name, resolved in rows.resolved_columns.items()
        if resolved.outliers and name.lower() in used_names
    ]
    return DeliveryRejectedError(error.code, " ".join([*causes, error.cause]), error.where, error.remedy)


def _get_path(column: Column) -> ColumnPath:
    """Return a path that no file has."""
    return ("\0computed", column.name)


def _build_column(
    evaluator: ExpressionEvaluator, schema: Schema, rows: TypedRows, computation: _Computation, bound: BoundColumn
) -> Column:
    """Return the column to record, widened to the type that earlier deliveries gave it."""
    column = structs.replace(bound.column, is_computed=True)
    if computation.has_untyped_input(bound) and column.name not in computation.filled_names:
        # The result type of an expression over an untyped NULL is arbitrary.
        column = structs.replace(column, logical_type=None, physical_type=PhysicalType())
    if column.physical_type.kind == "instant":
        input_stats = (
            stats for path, stats in rows.conversion.stats.items() if rows.names.get(path) in bound.input_names
        )
        offsets = {offset for stats in input_stats for offset in stats.utc_offsets}
        column = structs.replace(column, utc_offsets=tuple(sorted(offsets)) or (0,))
    recorded = next((other for other in schema.columns if other.name == column.name), None)
    if recorded is None or recorded.logical_type is None or evaluator.source.replaces_whole_table:
        return column
    if column.logical_type not in (None, recorded.logical_type):
        with evaluator.translate_errors(column.name):
            types = f"{column.physical_type.sql}, but the table has {recorded.physical_type.sql}"
            raise InvalidSqlError(f"the result has the type {types}; cast it to one type.")
    physical_type = widen_result_type(recorded.physical_type, column.physical_type)
    return structs.replace(column, logical_type=recorded.logical_type, physical_type=physical_type)


class _Computation:
    """One pass of a plan over the batches of a delivery."""

    def __init__(
        self, evaluator: ExpressionEvaluator, plan: Plan, rows: TypedRows, delivery: Delivery, spool: Spool
    ) -> None:
        self._evaluator = evaluator
        self._plan = plan
        self._rows = rows
        self._constants = {"_date": delivery.day, "_account": delivery.account}
        self._bad_rows = BadRowCounter(evaluator.source)
        self._rejections: list[FileRejection] = []
        self.filled_names: set[str] = set()
        """The computed columns that have had a value."""
        self.result = replace(rows.conversion, batches=BatchStream(spool))
        self.result.batches.start(self._iter_batches())

    def can_reuse(self, rows: TypedRows, plan: Plan, mode: ReadMode) -> bool:
        if rows.conversion is not self._rows.conversion or rows.names != self._rows.names or plan is not self._plan:
            return False
        batches = self.result.batches
        return batches.is_fully_consumed if mode is ReadMode.VERIFY else batches.has_rows

    def has_untyped_input(self, bound: BoundColumn) -> bool:
        return any(self._plan.input_types[name].kind == "blank" for name in bound.input_names)

    def update_counts(self) -> ConversionResult:
        base = self._rows.conversion
        self.result.rejections = [*base.rejections, *self._rejections]
        self.result.row_count = base.row_count - len(self._rejections)
        self.result.bad_row_count = base.bad_row_count + len(self._rejections)
        return self.result

    def _iter_batches(self) -> Iterator[tuple[tuple[ColumnPath, ...], pa.RecordBatch]]:
        computed_paths = [_get_path(bound.column) for bound in self._plan.columns]
        for group in batched(self._rows.iter_converted_batches(), _BATCHES_PER_QUERY, strict=False):
            with self._evaluator.translate_errors():
                try:
                    values = self._evaluate_batches(group)
                except ROW_ERRORS:
                    group = tuple((paths, self._remove_failing_rows(paths, batch)) for paths, batch in group)
                    values = self._evaluate_batches(group)
            offset = 0
            for paths, batch in group:
                arrays = [*(array.slice(offset, len(batch)) for array in values), *batch.columns]
                offset += len(batch)
                yield (*computed_paths, *paths), pa.record_batch(arrays, names=list(map(str, range(len(arrays)))))
        # `max_bad_rows` limits the sum of both kinds of bad rows.
        self._bad_rows.count += self._rows.conversion.bad_row_count
        self._bad_rows.check_limit(self.update_counts().row_count)

    def _evaluate_batches(self, group: Sequence[tuple[tuple[ColumnPath, ...], pa.RecordBatch]]) -> list[pa.Array]:
        inputs = pa.concat_tables([self._build_inputs(paths, batch) for paths, batch in group])
        values = self._evaluator.evaluate_batch(self._plan, inputs)
        for bound, array in zip(self._plan.columns, values, strict=True):
            if array.null_count < len(array):
                self.filled_names.add(bound.column.name)
        return values

    def _build_inputs(self, paths: tuple[ColumnPath, ...], batch: pa.RecordBatch) -> pa.Table:
        *values, table_indices, lines = batch.columns
        arrays = {self._rows.names.get(path): array for path, array in zip(paths, values, strict=True)}
        arrays["_line"] = lines
        tables = self.result.tables
        labels = {
            "_file": [table.file for table in tables],
            "_sheet": [table.layout.sheet for table in tables],
            "_title": [table.title for table in tables],
        }
        inputs = {}
        for name, physical_type in self._plan.input_types.items():
            if name in arrays:
                inputs[name] = widen_array(arrays[name], physical_type.arrow)
            elif name in labels:
                # DuckDB evaluates a function of a dictionary once for each entry.
                inputs[name] = pa.DictionaryArray.from_arrays(table_indices, pa.array(labels[name], pa.string()))
            else:
                inputs[name] = pa.repeat(pa.scalar(self._constants.get(name), physical_type.arrow), len(batch))
        return pa.table(inputs)

    def _remove_failing_rows(self, paths: tuple[ColumnPath, ...], batch: pa.RecordBatch) -> pa.RecordBatch:
        """Record the rows on which an expression fails as bad rows, and return the others."""
        for index, bound in enumerate(self._plan.columns):
            mask = self._evaluator.build_failure_mask(self._plan, index, self._build_inputs(paths, batch))
            if mask.true_count:
                self._record_bad_rows(bound, paths, batch.filter(mask))
                batch = batch.filter(pc.invert(mask))
        return batch

    def _record_bad_rows(self, bound: BoundColumn, paths: tuple[ColumnPath, ...], batch: pa.RecordBatch) -> None:
        name = bound.column.name
        source_name = self._evaluator.source.name
        inputs = self._build_inputs(paths, batch)
        reason = f"the expression of {name!r} failed."
        # Only the first bad row of a delivery is reported as an error, so one message is enough.
        cause = f"{reason} {self._evaluator.describe_failure(self._plan, inputs.slice(0, 1))}"
        remedy = f"Correct the file, or `computed.{name}` (`try(…)` gives NULL) and run `ingest rebuild {source_name}`"
        input_values = [_format_values(inputs[input_name]) for input_name in bound.input_names]
        *values, table_indices, lines = batch.columns
        cells: Mapping[str, list[str | None]] = {
            "_".join(path): _format_values(array) for path, array in zip(paths, values, strict=True)
        }
        for row, (table_index, line) in enumerate(zip(table_indices.to_pylist(), lines.to_pylist(), strict=True)):
            table_name = self.result.tables[table_index].name
            location = format_location(table_name, line, name, ", ".join(str(texts[row]) for texts in input_values))
            self._bad_rows.record_error(DeliveryRejectedError(Code.COMPUTED_COLUMN_FAILED, cause, location, remedy))
            text = json.dumps({key: texts[row] for key, texts in cells.items()}, ensure_ascii=False)
            self._rejections.append(FileRejection(table_name, RejectedRow("bad", line, text, reason, name)))


def _format_values(values: pa.Array | pa.ChunkedArray) -> list[str | None]:
    texts: list[str | None] = values.cast(pa.string()).to_pylist()
    return texts
