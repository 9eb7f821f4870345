"""A study as its YAML file states it. docs/studies.md describes the format."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from datamodules.protocols.named import PROTOCOLS, family_of, named_protocol
from lightning_app.errors import CommandError
from lightning_app.runs.config_files import PACKAGED, find_config, read_yaml, setting_name

Overrides = dict[str, Any]  # by their names on `fit`'s command line
STUDIES = PACKAGED / "studies"
KEYS = ("title", "config", "settings", "protocols", "variants", "seeds", "metrics", "costs", "paper", "notes")
SECTIONS = ("model", "data", "trainer")
FIXED_AUXILIARY = "fixed_auxiliary"
MAX_NAME_LENGTH = 40
MAX_SEED = 2**32 - 1


class Variant(NamedTuple):
    settings: Overrides
    fixed_auxiliary: bool  # its auxiliary net is trained first, as a cell of its own


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    config: Path
    variants: dict[str, Variant]
    protocols: dict[str, dict[str, Overrides]]  # each one's folds; most have one. Empty: the config's data
    seeds: list[int]
    metrics: list[str]
    costs: bool
    paper: dict[str, dict[str, dict[str, Any]]]  # by protocol, variant and metric
    notes: list[str]

    def narrowed(
        self, variants: Sequence[str] | None, protocols: Sequence[str] | None, seeds: Sequence[Any] | None
    ) -> "Study":
        """`protocols` may also name ones that the study does not list."""
        if unknown := [name for name in variants or () if name not in self.variants]:
            raise CommandError(f"{self.name} has no variant {unknown[0]}. It has {', '.join(self.variants)}.")
        chosen: dict[str, dict[str, Overrides]] = {}
        for name in protocols or self.protocols:
            chosen |= {name: self.protocols[name]} if name in self.protocols else _named(name)
        return replace(
            self,
            variants={name: one for name, one in self.variants.items() if name in (variants or [name])},
            protocols=chosen,
            seeds=_seeds(seeds) if seeds else self.seeds,
        )


def read_study(name: str) -> Study:
    path = find_config(name, packaged=STUDIES)
    content = read_yaml(path)
    try:
        return _study(path, content)
    except CommandError as error:
        raise CommandError(f"{path}: {error}") from None


def slug(name: str) -> str:
    return re.sub(r"[^\w+=-]", "_", name)


def _study(path: Path, content: Mapping[str, Any]) -> Study:
    if unknown := [key for key in content if key not in KEYS]:
        raise CommandError(f"a study has no entry `{unknown[0]}`. It may have {', '.join(KEYS)}.")
    if missing := [key for key in ("config", "variants") if not content.get(key)]:
        raise CommandError(f"a study needs `{missing[0]}`. See the packaged ones in {STUDIES}.")
    common = _settings(content.get("settings"), "settings")
    variants = {}
    for name, entry in _by_name(content["variants"], "variants").items():
        own = _by_name(entry, f"variant {name}", limit=None)
        fixed = _flag(own.pop(FIXED_AUXILIARY, False), FIXED_AUXILIARY)
        variants[name] = Variant(common | _settings(own, f"variant {name}"), fixed)
    protocols = _protocols(content.get("protocols"))
    _check_distinct(variants)
    _check_distinct(fold for folds in protocols.values() for fold in folds)
    return Study(
        name=path.stem,
        title=str(content.get("title") or path.stem),
        config=find_config(str(content["config"]), path.parent),
        variants=variants,
        protocols=protocols,
        seeds=_seeds(_as_list(content.get("seeds")) or [0]),
        metrics=[str(metric).strip().lower() for metric in _as_list(content.get("metrics"))],
        costs=_flag(content.get("costs", False), "costs"),
        paper=_paper(content.get("paper"), protocols, variants),
        notes=[str(note) for note in _as_list(content.get("notes"))],
    )


def _protocols(entry: Any) -> dict[str, dict[str, Overrides]]:
    """A list of named protocols, or a mapping from names to settings."""
    protocols: dict[str, dict[str, Overrides]] = {}
    given = (
        _by_name(entry, "protocols") if isinstance(entry, dict) else dict.fromkeys(map(str, _as_list(entry)))
    )
    for name, settings in given.items():
        protocols |= {name: {name: _settings(settings, f"protocol {name}")}} if settings else _named(name)
    return protocols


def _named(name: str) -> dict[str, dict[str, Overrides]]:
    """OULU-4 stands for its six folds."""
    folds = [known for known in PROTOCOLS if family_of(known).lower() == name.strip().lower()]
    names = folds or [named_protocol(name).name]
    return {family_of(names[0]) if folds else names[0]: {one: {"data.protocol": one} for one in names}}


def _settings(entry: Any, place: str) -> Overrides:
    """Dotted names, or sections nested as in a config."""
    settings: Overrides = {}
    for key, value in _by_name(entry, place, limit=None).items():
        if key in SECTIONS and isinstance(value, dict):
            inner = dict(value)
            inner |= _by_name(inner.pop("init_args", None), place, limit=None)
            settings |= {f"{key}.{name}": one for name, one in inner.items()}
        else:
            settings[setting_name(key)] = value
    for name in settings:
        if not re.fullmatch(rf"({'|'.join(SECTIONS)})(\.\w+)+", name) or name == "trainer.devices":
            raise CommandError(
                f"{place} cannot set `{name}`. Name settings as `fit` does, such as model.sc_weight; "
                "seeds and devices are chosen by `ablate`."
            )
    return settings


def _paper(entry: Any, protocols: Mapping[str, Any], variants: Mapping[str, Any]) -> dict[str, Any]:
    paper: dict[str, Any] = {}
    for protocol, rows in _by_name(entry, "paper").items():
        figures = _by_name(rows, f"paper's {protocol}")
        if stray := {protocol} - protocols.keys() or figures.keys() - variants.keys():
            raise CommandError(
                f"`paper` names {min(stray)}, which is not a protocol or variant of the study."
            )
        paper[protocol] = {name: _by_name(row, f"paper's {name}") for name, row in figures.items()}
    return paper


def _by_name(entry: Any, place: str, limit: int | None = MAX_NAME_LENGTH) -> dict[str, Any]:
    if entry is None:
        return {}
    if not isinstance(entry, dict):
        raise CommandError(f"{place} must hold `name: value` entries.")
    for name in entry:
        if name is None or isinstance(name, bool):
            raise CommandError(f"YAML reads a name in {place} as {name}. Put it in quotes.")
        if limit and not 0 < len(str(name).strip()) <= limit:
            raise CommandError(f"a name in {place} must have 1 to {limit} characters; `{name}` does not.")
    return {str(name).strip(): value for name, value in entry.items()}


def _check_distinct(names: Iterable[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if (folder := slug(name).casefold()) in seen:
            raise CommandError(f"`{seen[folder]}` and `{name}` would share a folder. Rename or drop one.")
        seen[folder] = name


def _seeds(entries: Sequence[Any]) -> list[int]:
    words = [word for entry in entries for word in re.split(r"[\s,]+", str(entry).strip("[], "))]
    if not all(re.fullmatch(r"[0-9]{1,10}", word) and int(word) <= MAX_SEED for word in words):
        raise CommandError(
            f"seeds are whole numbers from 0 to {MAX_SEED}, such as 0 1 2; not {' '.join(words)}."
        )
    return list(dict.fromkeys(map(int, words)))


def _flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool):
        raise CommandError(f"`{name}` must be true or false, without quotes.")
    return value


def _as_list(entry: Any) -> list[Any]:
    return entry if isinstance(entry, list) else [] if entry is None else [entry]
