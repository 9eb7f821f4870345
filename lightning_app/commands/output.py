"""Predictions as text, CSV or JSON, piece by piece so that a long batch streams."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, astuple, fields

from datamodules.cells import guarded_cell
from lightning_app.inference.results import Outcome, Prediction
from lightning_app.reports.tables import cell_text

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
    yield _csv_line(field.name for field in fields(Prediction))
    yield from (_csv_line(astuple(one)) for one in predictions)


def _csv_line(cells: Iterable[object]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(guarded_cell(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue()


FORMATS: dict[str, Callable[[Iterable[Prediction]], Iterator[str]]] = {
    "text": as_text,
    "json": as_json,
    "csv": as_csv,
}
