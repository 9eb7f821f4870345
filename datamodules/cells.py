"""What a spreadsheet makes of a CSV cell. It needs no pandas, so that `predict` can use it."""

import re

NUMBER = r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"
# Leading apostrophes count, so that a cell which already looks guarded survives a round trip.
FORMULA = r"['\s]*[=+\-@]"


def guarded_cell(text: str) -> str:
    """A leading apostrophe makes a spreadsheet show a cell as text."""
    return f"'{text}" if re.match(FORMULA, text) and not re.fullmatch(NUMBER, text) else text
