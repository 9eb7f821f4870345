"""Liveness and recognition: each one's score layout, metric functions and list of metrics."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from modules.metrics import intervals, pad, verification
from modules.metrics.intervals import Estimator
from modules.metrics.score_table import PAD, VERIFICATION, Layout

Figures = Mapping[str, Any]  # what `Task.measure` gives for one set; docs/metrics.md lists the keys


class Metric(NamedTuple):
    """One number among the figures. Tables, means, studies, the model card and W&B all read these."""

    key: str
    heading: str
    averaged: bool = True  # over folds and protocols
    target_tuned: bool = False
    at_threshold: bool = False
    in_overview: bool = True  # else it stands beside the threshold
    on_card: bool = True
    digits: int = 2

    @property
    def column(self) -> str:
        return f"{self.heading}*" if self.target_tuned else self.heading


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    title: str
    units: str
    layout: Layout
    measure: Callable[..., dict[str, Any]]  # of a test table, with a `dev` table or a `threshold`
    dev_metrics: Callable[[pd.DataFrame], dict[str, float]]
    intervals: Callable[[pd.DataFrame, Figures], dict[str, Any]]
    estimates: Estimator  # the replicates behind those, for comparing systems or groups
    metrics: tuple[Metric, ...]
    counts: tuple[str, str]  # the keys of the two classes' sizes
    errors: tuple[str, str]  # the keys of the false accept and false reject rates
    targets: Mapping[str, str]  # each rate that `calibrate` can bound, and the rate that pays for it
    study_metrics: tuple[str, ...]  # shown by a study that names none
    published_metrics: tuple[str, ...] = ()  # shown by every study, as closest to what papers print
    test_sets_are_alike: bool = True  # so that they can share a table and a mean
    scores_are_probabilities: bool = False

    def metric(self, key: str) -> Metric:
        return next(metric for metric in self.metrics if metric.key == key)

    def blank_outputs(self, count: int) -> np.ndarray:
        """Shaped like a model's, for a score table of which only the names and labels matter."""
        return np.ones(count if self.scores_are_probabilities else (count, 1))


LIVENESS = Task(
    name="liveness",
    title="Anti-spoofing",
    units="%",
    layout=PAD,
    measure=pad.pad_metrics,
    dev_metrics=pad.dev_metrics,
    intervals=intervals.pad_intervals,
    estimates=intervals.pad_estimates,
    metrics=(
        Metric("auc", "AUC"),
        Metric("hter", "HTER", at_threshold=True),
        Metric("apcer", "APCER worst", at_threshold=True),
        Metric("apcer_pooled", "APCER pooled", at_threshold=True, on_card=False),
        Metric("bpcer", "BPCER", at_threshold=True),
        Metric("acer", "ACER", at_threshold=True, on_card=False),
        Metric("eer", "EER", target_tuned=True),
        Metric("min_hter", "Min HTER", target_tuned=True, on_card=False),
    ),
    counts=("live", "attacks"),
    errors=("apcer_pooled", "bpcer"),
    targets={"apcer": "bpcer", "bpcer": "apcer"},
    study_metrics=("hter", "auc"),
    published_metrics=("eer", "min_hter"),
    scores_are_probabilities=True,
)
_DISPARITY = Metric("", "", averaged=False, at_threshold=True, in_overview=False, on_card=False, digits=3)
RECOGNITION = Task(
    name="recognition",
    title="Verification",
    units="%; SER is a ratio",
    layout=VERIFICATION,
    measure=verification.verification_metrics,
    dev_metrics=verification.dev_metrics,
    intervals=intervals.verification_intervals,
    estimates=intervals.verification_estimates,
    metrics=(
        Metric("ave", "AVE", on_card=False),
        Metric("std", "STD (n-1)", on_card=False),
        Metric("std_population", "STD (n)", on_card=False),
        Metric("ser", "SER", on_card=False),
        Metric("auc", "AUC"),
        Metric("eer", "EER", target_tuned=True),
        Metric("fmr", "FMR", averaged=False, at_threshold=True, in_overview=False, digits=3),
        Metric("fnmr", "FNMR", averaged=False, at_threshold=True, in_overview=False),
        _DISPARITY._replace(key="fdr", heading="FDR"),
        _DISPARITY._replace(key="inequity_rate", heading="Inequity rate"),
        _DISPARITY._replace(key="garbe", heading="GARBE"),
    ),
    counts=("genuine", "impostors"),
    errors=("fmr", "fnmr"),
    targets={"fmr": "fnmr"},
    study_metrics=("accuracy", "ave", "std", "ser", "bias"),
    test_sets_are_alike=False,  # RFW and BFW have other groups, and measure other things
)
TASKS = {task.name: task for task in (LIVENESS, RECOGNITION)}
