"""Runs jobs and formats their measurements as rows of Markdown tables."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.commands import Installation
from benchmarks.comparisons import COMPARISON_JOBS
from benchmarks.context import BenchmarkContext
from benchmarks.interfaces import INTERFACE_JOBS, INTERFACES, SMALL_ROW_COUNT, prepare_interface_trials
from benchmarks.scaling import SCALING_JOBS, ScalingJob
from benchmarks.timing import Measurements, measure_interleaved
from benchmarks.transforms import TRANSFORM_JOBS


@dataclass(frozen=True)
class ComparisonTable:
    """One row per job. Each speedup is another program's time divided by that of the first installation."""

    installations: list[Installation]
    run_count: int
    includes_dlt: bool

    def build_header(self) -> list[str]:
        header = ["job", "input", self.installations[0].name]
        for installation in self.installations[1:]:
            header += [installation.name, "speedup"]
        if self.includes_dlt:
            header += ["dlt", "speedup", "target"]
        return header

    def measure_rows(self, job_name: str, context: BenchmarkContext) -> Iterator[list[str]]:
        job = COMPARISON_JOBS[job_name]
        comparison = job.build_comparison(context)
        trials = {installation.name: comparison.prepare_ingest(installation) for installation in self.installations}
        if self.includes_dlt:
            trials["dlt"] = comparison.prepare_dlt()
        results = measure_interleaved(trials, self.run_count)
        subject, *others = results.values()
        row = [job_name, comparison.input_description, _format_measurements(subject)]
        for other in others:
            row += [_format_measurements(other), f"{other.median_seconds / subject.median_seconds:.2f}"]
        if self.includes_dlt:
            speedup = results["dlt"].median_seconds / subject.median_seconds
            row.append(_format_target(job.min_speedup, speedup >= job.min_speedup) if job.min_speedup else "none")
        yield row


@dataclass(frozen=True)
class ScalingTable:
    """One row per step of a job and installation."""

    installations: list[Installation]
    run_count: int

    def build_header(self) -> list[str]:
        return ["job", "step", "program", "smaller", "result", "larger", "result", "time ratio", "target"]

    def measure_rows(self, job_name: str, context: BenchmarkContext) -> Iterator[list[str]]:
        job = (SCALING_JOBS | TRANSFORM_JOBS)[job_name]
        cases = {}
        for installation in self.installations:
            for size in job.sizes:
                cases[installation, size] = job.prepare_case(context, installation, size)
        for step in next(iter(cases.values())).trials_by_step:
            trials = {key: case.trials_by_step[step] for key, case in cases.items()}
            results = measure_interleaved(trials, self.run_count)
            for installation in self.installations:
                row = [job_name, step, installation.name]
                for size in job.sizes:
                    measurements = results[installation, size]
                    row.append(cases[installation, size].input_description)
                    row.append(f"{_format_measurements(measurements)}, {_format_written(measurements)}")
                smaller, larger = (_get_compared_seconds(job, results[installation, size]) for size in job.sizes)
                ratio = larger / smaller
                target = (
                    _format_target(job.max_time_ratio, ratio <= job.max_time_ratio) if job.max_time_ratio else "none"
                )
                yield [*row, f"{ratio:.2f}", target]


@dataclass(frozen=True)
class InterfaceTable:
    """One row per job and input size, with the median time through each interface that offers the feature."""

    installation: Installation
    run_count: int

    def build_header(self) -> list[str]:
        return ["job", "input", *INTERFACES.values()]

    def measure_rows(self, job_name: str, context: BenchmarkContext) -> Iterator[list[str]]:
        job = INTERFACE_JOBS[job_name]
        for row_count in SMALL_ROW_COUNT, job.large_row_count:
            description, trials = prepare_interface_trials(job, context, self.installation, row_count)
            results = measure_interleaved(trials, self.run_count)
            cells = [_format_call(results[interface]) if interface in results else "" for interface in INTERFACES]
            yield [job_name, description, *cells]


def _format_call(measurements: Measurements) -> str:
    seconds = measurements.median_step_seconds.get("call", measurements.median_seconds)
    return f"{seconds:.2f} s, {measurements.peak_bytes / 1e6:,.0f} MB"


def _get_compared_seconds(job: ScalingJob, measurements: Measurements) -> float:
    return measurements.median_step_seconds[job.compared_step] if job.compared_step else measurements.median_seconds


def _format_measurements(measurements: Measurements) -> str:
    text = f"{measurements.median_seconds:.2f} s"
    if len(measurements) > 1:
        seconds = [measurement.seconds for measurement in measurements]
        text += f" ({min(seconds):.2f}–{max(seconds):.2f})"
    for step, step_seconds in measurements.median_step_seconds.items():
        text += f", {step} {step_seconds:.2f} s"
    return f"{text}, {measurements.peak_bytes / 1e6:,.0f} MB"


def _format_written(measurements: Measurements) -> str:
    return f"wrote {measurements.median_written_bytes / 1e6:,.0f} MB"


def _format_target(target: float, is_met: bool) -> str:
    return f"{target:g}, {'met' if is_met else 'missed'}"
