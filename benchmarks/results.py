"""What a benchmark finds, whether that meets its target, and how it is printed."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from benchmarks.measure import Measured

GROWTH_ALLOWANCE = 1.25  # ten times the input may take 12.5 times as long
SHARE_OF_LIMIT = 0.9  # the target for work that is measured against a limit, not an alternative


@dataclass(frozen=True)
class Target:
    ratio: float | None = None  # at least this many times the baseline's speed
    rate: float | None = None  # at least this many units a second
    seconds: float | None = None  # at most
    memory: float | None = None  # at most this share of the baseline's peak


@dataclass(frozen=True)
class Result:
    """One input's timing. Results that share `work` differ only in `amount`, and the smaller comes first."""

    work: str
    amount: int
    unit: str
    ours: Measured  # seconds
    baseline: Measured | None = None
    target: Target = field(default_factory=Target)
    note: str = ""
    against: str = "baseline"  # what `baseline` is, if not another way to do the work
    percentile_95: float | None = None  # of our seconds, where `ours` is the median of many


class Untimed(NamedTuple):
    work: str
    reason: str
    failed: bool = False  # else it was skipped

    def __str__(self) -> str:
        return f"{self.work}\n  {'FAILED' if self.failed else 'skipped':<10}{self.reason}"


@dataclass(frozen=True)
class Report:
    """A result, read against its target and the smaller input's."""

    result: Result
    smaller: Result | None

    @classmethod
    def after(cls, earlier: Sequence["Report"], result: Result) -> "Report":
        alike = (report.result for report in earlier if report.result.work == result.work)
        return cls(result, next(alike, None))

    @property
    def figures(self) -> dict[str, float | None]:
        """Named as `Target`'s fields."""
        ours, baseline = self.result.ours, self.result.baseline
        return {
            "ratio": baseline.value / ours.value if baseline else None,
            "rate": self.result.amount / ours.value,
            "seconds": ours.value,
            "memory": ours.peak_gib / baseline.peak_gib if baseline else None,
        }

    @property
    def growth(self) -> dict[str, float] | None:
        if not (small := self.smaller):
            return None
        return {
            "input": self.result.amount / small.amount,
            "time": self.result.ours.value / small.ours.value,
            "memory": self.result.ours.peak_gib / small.ours.peak_gib,
        }

    @property
    def checks(self) -> dict[str, bool]:
        """Whether each target that applies is met, by its description."""
        wording = {
            "ratio": "{:g}x",
            "rate": "{:,g}/s",
            "seconds": "under {:g} s",
            "memory": "{:.0%} of the memory",
        }
        checks = {}
        for name, wanted in asdict(self.result.target).items():
            if wanted is not None and (found := self.figures[name]) is not None:
                met = found >= wanted if name in ("ratio", "rate") else found <= wanted
                checks[wording[name].format(wanted)] = met
        if growth := self.growth:
            checks["linear time"] = growth["time"] <= GROWTH_ALLOWANCE * growth["input"]
        return checks

    def as_json(self) -> dict[str, Any]:
        result, baseline = self.result, self.result.baseline
        return {
            "work": result.work,
            "amount": result.amount,
            "unit": result.unit,
            **self.figures,
            "percentile_95": result.percentile_95,
            "peak_gib": result.ours.peak_gib,
            "against": result.against,
            "baseline": baseline and {"seconds": baseline.value, "peak_gib": baseline.peak_gib},
            "growth": self.growth,
            "checks": self.checks,
            "note": result.note,
        }

    def __str__(self) -> str:
        result, figures = self.result, self.figures
        lines = [f"livefair  {self._side(result.ours)}"]
        if result.percentile_95 is not None:
            lines.append(f"95%       within {result.percentile_95:.3f} s")
        if result.baseline:
            lines.append(f"{result.against:<10}{self._side(result.baseline)}")
            lines.append("ratio     {ratio:.2f}x the speed, {memory:.0%} of the memory".format(**figures))
        if growth := self.growth:
            text = "growth    {input:.1f}x the input took {time:.1f}x the time and {memory:.2f}x the memory"
            lines.append(text.format(**growth))
        if checks := self.checks:
            verdicts = (f"{name}: {'met' if met else 'MISSED'}" for name, met in checks.items())
            lines.append(f"target    {'; '.join(verdicts)}")
        if result.note:
            lines.append("note      " + result.note.replace("\n", "\n" + 12 * " "))
        return "\n  ".join([f"{result.work} ({result.amount:,} {result.unit})", *lines])

    def _side(self, side: Measured) -> str:
        return f"{side.value:.3f} s, {self.result.amount / side.value:,.2f}/s, peak {side.peak_gib:.2f} GiB"
