"""All the figures of a report, which each of its files and the terminal show."""

from dataclasses import dataclass
from pathlib import Path

from mmmlu.reporting.average import Average
from mmmlu.reporting.comparison import AverageComparison, Comparison
from mmmlu.reporting.gate import Gate
from mmmlu.reporting.language_report import LanguageReports
from mmmlu.reporting.run_report import RunReport


@dataclass(frozen=True)
class ReportResult:
    """`comparison` is by language, and empty for one run. `files` are those that were written.

    `baseline` names the run that the others were set against, which is then the first. `gate` is
    the verdict on `max_drop`. `warnings` are about the comparison; each run has its own too.
    `attachments` are the flipped items and the charts that were written beside the `files`.
    """

    runs: tuple[RunReport, ...]
    comparison: Comparison
    files: tuple[Path, ...] = ()
    average_comparison: AverageComparison | None = None
    baseline: str | None = None
    gate: Gate | None = None
    warnings: tuple[str, ...] = ()
    attachments: tuple[Path, ...] = ()

    @property
    def languages(self) -> LanguageReports:
        """The figures of the first run."""
        return self.runs[0].languages

    @property
    def average(self) -> Average | None:
        """The first run's mean over the languages other than English."""
        return self.runs[0].average

    @property
    def title(self) -> str:
        if len(self.runs) == 1:
            return self.runs[0].title
        exams = (run.title.removeprefix(f"{run.signature.model} on ") for run in self.runs)
        return f"{len(self.runs)} runs on {'; '.join(dict.fromkeys(exams))}"

    @property
    def settings(self) -> list[str]:
        """The main settings that all the runs share."""
        return [s for s in self.runs[0].settings if all(s in run.settings for run in self.runs)]

    @property
    def caption(self) -> str:
        """What was scored and how, for a table or a chart that leaves the report."""
        return f"{self.title} ({', '.join(self.settings)})" if self.settings else self.title

    @property
    def verdict(self) -> str:
        """Whether the runs passed `max_drop`, in words. It is empty without a gate."""
        if not self.gate:
            return ""
        check = f"--max-drop {self.gate.max_drop:g} against {self.runs[0].label}"
        if self.gate.passed:
            return f"Passed {check}."
        return f"Failed {check}:" + "".join(f"\n  {each.message}" for each in self.gate.failures)

    @property
    def labels(self) -> dict[str, str]:
        """What each run is called in tables and messages, by its `name`."""
        return {run.name: run.label for run in self.runs}
