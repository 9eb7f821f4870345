"""Bootstrap intervals for PAD and verification figures, under the same keys as the figures themselves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from modules.metrics.bootstrap import Bootstrap, percentile_interval, rate_interval
from modules.metrics.curve import Curve
from modules.metrics.fold_accuracy import fold_decisions
from modules.metrics.pad import oriented, score_sign
from modules.metrics.score_table import VERIFICATION, checked, parts

# Scores are pooled between these quantiles of each class. They crowd in the tails, for low rates.
QUANTILES = 1 / (1 + np.exp(np.linspace(12, -12, 4096)))


def pad_intervals(table: pd.DataFrame, metrics: Mapping[str, Any]) -> dict[str, Any]:
    """`intervals` and `interval_method`, to add to what `pad_metrics` gave for `table`."""
    table = oriented(table, metrics["higher_is"])
    threshold = score_sign(metrics["higher_is"]) * metrics.get("threshold", metrics["eer_threshold"])
    live = table["label"].to_numpy()
    wrong = (table["score"].to_numpy() >= threshold) != live
    strata: dict[tuple[str, str | None], np.ndarray] = {}  # by group and attack type; None is live
    for group, rows in parts(table, "group"):
        strata[group, None] = rows[live[rows]]
        attacks = rows[~live[rows]]
        strata |= {(group, name): attacks[at] for name, at in parts(table.iloc[attacks], "attack", "attack")}
    resampled = _Resampled(table, [(strata, wrong)])
    errors = resampled.rates[0]

    intervals = {key: resampled.ranking(key) for key in ("auc", "eer", "min_hter")}
    if "threshold" in metrics:
        intervals |= _pad_errors(errors, list(strata), metrics)
    if "groups" in metrics:
        intervals["groups"] = {
            name: _pad_errors(errors, [key for key in strata if key[0] == name], figures)
            for name, figures in metrics["groups"].items()
        }
    return {"intervals": intervals, "interval_method": resampled.bootstrap.method}


def verification_intervals(table: pd.DataFrame, metrics: Mapping[str, Any]) -> dict[str, Any]:
    """`intervals` and `interval_method`, to add to what `verification_metrics` gave for `table`."""
    table = checked(table, VERIFICATION)
    genuine = table["label"].to_numpy()
    wrong = (table["score"].to_numpy() >= metrics["threshold"]) != genuine
    classes: dict[tuple[str, str], np.ndarray] = {}
    for group, rows in parts(table, "group"):
        classes |= {(group, "fmr"): rows[~genuine[rows]], (group, "fnmr"): rows[genuine[rows]]}
    folds: dict[tuple[str, int], np.ndarray] = {}
    correct = np.zeros(len(table), dtype=bool)
    for group, decided in fold_decisions(table).items():
        if not isinstance(decided, str):
            correct[decided.rows] = decided.correct
            folds |= {
                (group, fold): decided.rows[decided.fold == fold] for fold in range(decided.fold.max() + 1)
            }
    resampled = _Resampled(table, [(classes, wrong), (folds, correct)])
    errors, hits = resampled.rates

    intervals = {key: resampled.ranking(key) for key in ("auc", "eer")}
    for rate in ("fmr", "fnmr"):
        intervals[rate] = errors.interval([key for key in classes if key[1] == rate], metrics[rate])
    intervals["groups"], accuracies = {}, []
    for name, figures in metrics["groups"].items():
        found = {rate: errors.interval([(name, rate)], figures[rate]) for rate in ("fmr", "fnmr")}
        if own := [key for key in folds if key[0] == name]:
            accuracies.append(_mean_of_known([hits.replicates([key]) for key in own]))
            found["accuracy"] = rate_interval(figures["accuracy"], accuracies[-1], hits.units(own))
        intervals["groups"][name] = found
    if accuracies:
        intervals["ave"] = percentile_interval(np.mean(accuracies, axis=0), hits.units(list(folds)))
    return {"intervals": intervals, "interval_method": resampled.bootstrap.method}


class _Rates:
    """Replicates of how often an event happens within any union of disjoint strata."""

    def __init__(self, strata: Mapping[Any, np.ndarray], tallies: np.ndarray, bootstrap: Bootstrap) -> None:
        self._strata, self._bootstrap = strata, bootstrap
        self._position = {key: position for position, key in enumerate(strata)}
        self._tallies = tallies.reshape(len(tallies), -1, 2)  # (replicate, stratum, event)

    def replicates(self, keys: list) -> np.ndarray:
        """NaN where a replicate drew none of the rows."""
        counts = self._tallies[:, [self._position[key] for key in keys]].sum(axis=1)
        with np.errstate(invalid="ignore"):
            return 100 * counts[:, 1] / counts.sum(axis=1)

    def units(self, keys: list) -> int:
        return self._bootstrap.units_among(np.concatenate([self._strata[key] for key in keys])) if keys else 0

    def interval(self, keys: list, rate: float | None) -> Any:
        return rate_interval(rate, self.replicates(keys), self.units(keys))


class _Resampled:
    """One bootstrap of a table: its ranking figures, and a `_Rates` for each (strata, event per row)."""

    def __init__(
        self, table: pd.DataFrame, events: list[tuple[Mapping[Any, np.ndarray], np.ndarray]]
    ) -> None:
        self.bootstrap = bootstrap = Bootstrap(table)
        score, label = table["score"].to_numpy(), table["label"].to_numpy()
        self._units = min(bootstrap.units_among(label), bootstrap.units_among(~label))
        edges = np.union1d(
            *(np.quantile(score[side], QUANTILES, method="nearest") for side in (label, ~label))
        )
        edges = np.union1d(edges, [score.min()])
        cells, sizes = [2 * (edges.searchsorted(score, side="right") - 1) + label], [2 * len(edges)]
        for strata, event in events:
            stratum = np.full(len(table), len(strata))  # the last takes the rows of no stratum
            for position, rows in enumerate(strata.values()):
                stratum[rows] = position
            cells.append(2 * stratum + event)
            sizes.append(2 * len(strata) + 2)

        self._ranking: dict[str, list[float]] = {"auc": [], "eer": [], "min_hter": []}
        tallies = []
        for ranks, *others in bootstrap.tallies(cells, sizes):
            tallies.append(others)
            curve = Curve(edges, ranks[1::2], ranks[::2])
            if curve.positives and curve.negatives:
                for key, values in self._ranking.items():
                    values.append(getattr(curve, key))
        self.rates = [
            _Rates(strata, np.array(tally), bootstrap)
            for (strata, _), tally in zip(events, zip(*tallies, strict=True), strict=True)
        ]

    def ranking(self, key: str) -> Any:
        return percentile_interval(np.array(self._ranking[key]), self._units)


def _pad_errors(errors: _Rates, keys: list, figures: Mapping[str, Any]) -> dict[str, Any]:
    live, attacks = [key for key in keys if key[1] is None], [key for key in keys if key[1] is not None]
    types = {name: [key for key in attacks if key[1] == name] for name in figures["apcer_by_attack"]}
    by_attack = {
        name: errors.interval(types[name], rate) for name, rate in figures["apcer_by_attack"].items()
    }
    bpcer, pooled = errors.replicates(live), errors.replicates(attacks)
    worst = np.fmax.reduce([errors.replicates(own) for own in types.values()] or [pooled])
    rarest = min(map(errors.units, types.values()), default=0)
    return {
        "hter": percentile_interval((pooled + bpcer) / 2, min(errors.units(attacks), errors.units(live))),
        "apcer": rate_interval(figures["apcer"], worst, rarest),
        "apcer_pooled": errors.interval(attacks, figures["apcer_pooled"]),
        "bpcer": errors.interval(live, figures["bpcer"]),
        "acer": percentile_interval((worst + bpcer) / 2, min(rarest, errors.units(live))),
        "apcer_by_attack": by_attack,
    }


def _mean_of_known(replicates: list[np.ndarray]) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nansum(replicates, axis=0) / np.isfinite(replicates).sum(axis=0)
