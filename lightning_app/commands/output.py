"""Predictions as text, CSV or JSON, piece by piece so that a long batch streams."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, fields
from itertools import islice

from lightning_app.inference.results import Outcome, Prediction
from lightning_app.reports.tables import cell_text

CSV_ROWS_AT_ONCE = 32
OUTCOME_WIDTH = max(len(outcome) for outcome in Outcome)


def line(outcome: Outcome, score: float | None, subject: str, detail: str) -> str:
    figure = "" if score is None else f"{score:.4f}"
    return cell_text(f"{outcome:<{OUTCOME_WIDTH}}  {figure:>7}  {subject}{f'  ({detail})' if detail else ''}")


def as_text(predictions: Iterable[Prediction]) -> Iterator[str]:
    for one in predictions:
        subject = one.input if one.frame is None else f"{one.input}, frame {one.frame}"
        yield line(one.outcome, one.score, subject, one.detail) + "\n"


def as_json(predictions: Iterable[Prediction]) -> Iterator[str]:
    """One array, with an object on each line."""
    yield "["
    for number, one in enumerate(predictions):
        yield f"{',' if number else ''}\n  {json.dumps(asdict(one), allow_nan=False)}"
    yield "\n]\n"


def as_csv(predictions: Iterable[Prediction]) -> Iterator[str]:
    import pandas as pd

    from datamodules.tables import csv_text

    columns = [field.name for field in fields(Prediction)]
    yield (header := csv_text(pd.DataFrame(columns=columns)))
    rows = map(asdict, predictions)
    while chunk := list(islice(rows, CSV_ROWS_AT_ONCE)):
        table = pd.DataFrame(chunk).astype({"score": float, "frame": "Int64", "outcome": str})
        yield csv_text(table).removeprefix(header)


FORMATS: dict[str, Callable[[Iterable[Prediction]], Iterator[str]]] = {
    "text": as_text,
    "json": as_json,
    "csv": as_csv,
}
