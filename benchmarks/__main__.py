"""`python -m benchmarks [JOB…]` prints Markdown tables, one row as each job ends."""

import argparse
import compileall
import os
import platform
import sys
from pathlib import Path

import ingest_platform
from benchmarks.commands import Installation
from benchmarks.comparisons import COMPARISON_JOBS
from benchmarks.context import open_context
from benchmarks.interfaces import INTERFACE_JOBS
from benchmarks.scaling import SCALING_JOBS
from benchmarks.tables import ComparisonTable, InterfaceTable, ScalingTable
from benchmarks.timing import BenchmarkError
from benchmarks.transforms import TRANSFORM_JOBS

_JOB_GROUPS = {
    "dlt": list(COMPARISON_JOBS),
    "scaling": list(SCALING_JOBS),
    "transforms": list(TRANSFORM_JOBS),
    "interfaces": list(INTERFACE_JOBS),
}


def main() -> int:
    options = _parse_arguments()
    job_names = []
    for name in options.jobs or ["dlt"]:
        job_names += _JOB_GROUPS.get(name, [name])
    installations = [Installation("ingest", Path(sys.executable).with_name("ingest"))]
    if options.baseline:
        installations.append(Installation("baseline", options.baseline.resolve()))
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, "
        f"scale {options.scale:g}. Median, range and peak memory of {options.runs} whole-process runs."
    )
    # An editable installation has no bytecode for edited modules, whereas dlt's is compiled when it is installed.
    compileall.compile_dir(Path(ingest_platform.__file__).parent, quiet=2)
    tables = [
        (ComparisonTable(installations, options.runs, includes_dlt=not options.no_dlt), COMPARISON_JOBS),
        (ScalingTable(installations, options.runs), SCALING_JOBS | TRANSFORM_JOBS),
        (InterfaceTable(installations[0], options.runs), INTERFACE_JOBS),
    ]
    failure_count = 0
    for table, jobs in tables:
        if selected_names := [name for name in dict.fromkeys(job_names) if name in jobs]:
            failure_count += _print_table(table, selected_names, options.scale)
    return 1 if failure_count else 0


def _parse_arguments() -> argparse.Namespace:
    groups_help = " ".join(f"`{name}` selects {', '.join(jobs)}." for name, jobs in _JOB_GROUPS.items())
    parser = argparse.ArgumentParser("python -m benchmarks", epilog=groups_help)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="a job or a group of jobs; default: dlt")
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="runs of each command; default: 3")
    parser.add_argument("--scale", type=float, default=1, metavar="X", help="factor for input sizes; default: 1")
    parser.add_argument(
        "--baseline",
        type=Path,
        metavar="PATH",
        help="also time this `ingest` executable of another virtual environment",
    )
    parser.add_argument("--no-dlt", action="store_true", help="do not install or time dlt")
    options = parser.parse_args()
    if unknown_names := set(options.jobs).difference(_JOB_GROUPS, *_JOB_GROUPS.values()):
        parser.error(f"unknown job: {', '.join(sorted(unknown_names))}. {groups_help}")
    if options.runs < 1 or options.scale <= 0:
        parser.error(f"--runs and --scale must be positive; got {options.runs} and {options.scale:g}")
    if options.baseline and not options.baseline.is_file():
        parser.error(f"--baseline must be an `ingest` executable; {options.baseline} is not a file")
    return options


def _print_table(table: ComparisonTable | ScalingTable | InterfaceTable, job_names: list[str], scale: float) -> int:
    """Run each job and print its rows, continuing after a failure. Return the number of failed jobs."""
    header = table.build_header()
    print()
    _print_row(header)
    _print_row(["---"] * len(header))
    failure_count = 0
    for job_name in job_names:
        try:
            with open_context(scale) as context:
                for row in table.measure_rows(job_name, context):
                    _print_row(row)
        except BenchmarkError as error:
            _print_row([job_name, "FAILED"])
            print(f"{job_name}: {error}", file=sys.stderr)
            failure_count += 1
    return failure_count


def _print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    sys.exit(main())
