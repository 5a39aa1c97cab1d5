"""Displays the progress and the outcome of loads."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ingest_platform.cli.output import print_error, print_message
from ingest_platform.fixes import format_fixes
from ingest_platform.names import format_count

if TYPE_CHECKING:
    from ingest_platform.models.delivery import Delivery
    from ingest_platform.models.load import Load

_MAX_LISTED_ITEMS = 10


@contextmanager
def show_progress(label: str) -> Iterator[Callable[[Delivery], None]]:
    """Yield a callback for each delivery. If stderr is a terminal, it updates a line with the delivery counts."""
    if not sys.stderr.isatty():
        yield lambda delivery: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task_id = progress.add_task(label)
        counts = Counter(received=0)

        def record_delivery(delivery: Delivery) -> None:
            counts["received" if delivery.error is None else "failed"] += 1
            summary = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
            progress.update(task_id, description=f"{label}: {summary}, now at {delivery.partition}")

        yield record_delivery


def report_loads(source_name: str, loads: Sequence[Load], is_brief: bool = False) -> int:
    """Print the outcome of `loads`. Return the exit code: 1 if any was refused or failed, else 0.

    If `is_brief`, the accepted loads are summarized in one line, without their notes.
    """
    if not loads:
        print_message(f"{source_name}: nothing new")
        return 0
    unsuccessful_loads = [load for load in loads if load.is_unsuccessful]
    accepted_loads = [load for load in loads if not load.is_unsuccessful]
    if is_brief:
        print_message(f"{source_name}: {_format_summary(accepted_loads)}")
    else:
        _report_accepted(source_name, accepted_loads)
    _report_unsuccessful(source_name, unsuccessful_loads)
    return 1 if unsuccessful_loads else 0


def _report_accepted(source_name: str, loads: list[Load]) -> None:
    if len(loads) > _MAX_LISTED_ITEMS:
        print_message(f"{source_name}: {_format_summary(loads)}")
        _print_notes(note for load in loads for note in load.notes)
        return
    for load in loads:
        print_message(f"{source_name}: load {load.load_id}, {load.origin}: {_format_outcome(load)}")
        _print_notes(load.notes)


def _print_notes(notes: Iterable[str]) -> None:
    for note in list(dict.fromkeys(notes))[:_MAX_LISTED_ITEMS]:
        print_message(f"  {note}")


def _format_summary(loads: list[Load]) -> str:
    summary = format_count(len(loads), "delivery")
    status_counts = Counter(load.status for load in loads)
    if status_counts:
        summary += f" ({', '.join(f'{count} {status}' for status, count in status_counts.items())})"
    summary += f", {format_count(sum(load.rows_loaded for load in loads), 'row')}"
    if replaced_count := sum(load.rows_replaced for load in loads):
        summary += f", {replaced_count:,} replaced"
    return summary


def _report_unsuccessful(source_name: str, loads: list[Load]) -> None:
    """Print up to _MAX_LISTED_ITEMS loads for each error code, and the remedy of the first."""
    code_counts = Counter[str | None]()
    for load in loads:
        code_counts[load.error_code] += 1
        if code_counts[load.error_code] > _MAX_LISTED_ITEMS:
            continue
        partition = f" ({load.key})" if load.day else ""
        print_error(f"{source_name}: load {load.load_id}{partition} {load.status}. {load.error_code}: {load.error}")
        if load.remedy and code_counts[load.error_code] == 1:
            print_error("\n".join(f"  {line}" for line in (load.remedy, *format_fixes(load.fixes))))
    for code, count in code_counts.items():
        if count > _MAX_LISTED_ITEMS:
            omitted_count = count - _MAX_LISTED_ITEMS
            print_error(f"{source_name}: {omitted_count} more with {code}; see `ingest loads {source_name}`.")


def _format_outcome(load: Load) -> str:
    from ingest_platform.models.load import LoadStatus

    if load.status is LoadStatus.DUPLICATE:
        if load.day:
            return f"skipped as a duplicate of the undone load {load.same_as} (`sync --from --to` loads it)"
        return f"skipped as a duplicate of load {load.same_as} (`load --again` loads it once more)"
    if load.status is LoadStatus.UNCHANGED:
        return f"unchanged since load {load.same_as}"
    row_counts = {
        "filtered": load.rows_filtered,
        "set aside": load.rows_set_aside,
        "collapsed": load.rows_collapsed,
        "replaced": load.rows_replaced,
    }
    parts = [f"{format_count(load.rows_loaded, 'row')} loaded"]
    parts += [f"{count:,} {outcome}" for outcome, count in row_counts.items() if count]
    return ", ".join(parts)
