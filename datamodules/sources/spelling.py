"""Names that people read as one, however they were typed."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))  # they come with pasted text


@lru_cache(maxsize=4096)  # a folder's name is asked for again with each folder below it
def folded(name: str) -> str:
    """Equal for names that differ only in letter case, Unicode form or stray spaces."""
    return _tidy(unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold()))


def one_spelling(names: Iterable[str]) -> list[str]:
    """Each name as it is first spelt, without stray spaces."""
    names = list(names)
    first: dict[str, str] = {}
    chosen = {name: first.setdefault(folded(name), _tidy(name)) for name in dict.fromkeys(names)}
    return [chosen[name] for name in names]


def spelling_notes(names: Iterable[str]) -> list[str]:
    """Says so if `one_spelling` joins any of these people."""
    first: dict[str, str] = {}
    for name in dict.fromkeys(names):
        if (earlier := first.setdefault(folded(name), name)) != name:
            return [
                "Names that differ only in letter case, encoding or spaces, such as "
                f"{earlier!r} and {name!r}, are one person."
            ]
    return []


def _tidy(name: str) -> str:
    return " ".join(name.translate(INVISIBLE).split())
