"""Columns of a pickled DataFrame, read without letting the pickle call pandas."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from datamodules.errors import DataError
from datamodules.sources.pickles import NUMPY_ARRAYS, load_pickle


class Recorded:
    """Stands in for each pandas class and function, and only keeps what it is given."""

    arguments: tuple[Any, ...]
    state: Any

    def __new__(cls, *arguments: Any) -> Self:
        recorded = super().__new__(cls)
        recorded.arguments = arguments
        return recorded

    def __setstate__(self, state: Any) -> None:
        self.state = state


PANDAS_NAMES = {
    "pandas": ["DataFrame", "Index", "RangeIndex", "Categorical", "CategoricalDtype"],
    "pandas._libs.arrays": ["__pyx_unpickle_NDArrayBacked"],
    "pandas._libs.internals": ["_unpickle_block"],
    "pandas.core.arrays.categorical": ["Categorical"],
    "pandas.core.dtypes.dtypes": ["CategoricalDtype"],
    "pandas.core.frame": ["DataFrame"],
    "pandas.core.indexes.base": ["Index", "_new_Index"],
    "pandas.core.indexes.numeric": ["Int64Index"],
    "pandas.core.indexes.range": ["RangeIndex"],
    "pandas.core.internals.managers": ["BlockManager"],
}
DATA_FRAMES = {
    **NUMPY_ARRAYS,
    ("builtins", "slice"): slice,
    ("__builtin__", "slice"): slice,
    **{(module, name): Recorded for module, names in PANDAS_NAMES.items() for name in names},
}


def read_pickled_table(path: Path, required: list[str]) -> pd.DataFrame:
    """The `required` columns as text, indexed by row number from 1."""
    frame = load_pickle(path, DATA_FRAMES)
    try:
        columns = _columns(frame)
        if missing := [name for name in required if name not in columns]:
            raise DataError(f"{path} has no column named {', '.join(missing)}.")
        table = pd.DataFrame({name: _text(columns[name]) for name in required})
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise DataError(
            f"{path} does not hold a table that can be read. Use the CSV file instead."
        ) from error
    if table.empty:
        raise DataError(f"{path} has no rows.")
    return table.set_axis(table.index + 1)


def _columns(frame: Recorded) -> dict[str, Any]:
    manager = frame.state.get("_mgr") or frame.state["_data"]
    if manager.arguments:  # pandas 1.3 and later
        blocks, axes = [block.arguments[:2] for block in manager.arguments[0]], manager.arguments[1]
    else:
        saved = manager.state[3]["0.14.1"]
        blocks, axes = [(block["values"], block["mgr_locs"]) for block in saved["blocks"]], saved["axes"]
    names = _index_values(axes[0])
    return {
        name.lower(): column
        for values, places in blocks
        for name, column in zip(
            names[places], values if isinstance(values, np.ndarray) else [values], strict=True
        )
    }


def _index_values(index: Recorded) -> np.ndarray:
    return index.arguments[1]["data"]


def _text(column: np.ndarray | Recorded) -> pd.Series:
    if isinstance(column, Recorded):  # a Categorical
        state = column.state
        if isinstance(state, dict):
            state = state["_dtype"], state["_codes"] if "_codes" in state else state["_ndarray"]
        categories = _index_values(state[0].state["categories"])
        column = np.append(categories.astype(object), "")[state[1]]  # a missing value's code is -1
    if column.dtype == bool:
        column = column.astype(int)
    return pd.Series(np.asarray(column)).astype("string").fillna("")
