"""Which classes a stored file may name: ours, and those that the user has asked for.

A path in a checkpoint or a model folder is only looked up. Importing it would let the file run code.
"""

import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from lightning_app.runs.changes import flat_settings
from modules.errors import ModelError

Base = TypeVar("Base")
OUR_PACKAGES = ("modules.", "datamodules.")
plugin_files: list[Path] = []  # for the processes that this one starts
_asked_for: list[ModuleType] = []
_plugin_names: set[str] = set()


def load_plugins(files: Iterable[Path]) -> None:
    """Import each file under its own name. They replace those of any earlier command in this process."""
    plugin_files[:] = [file.resolve() for file in files]
    _asked_for[:] = map(_imported, plugin_files)


def allow_configured(configs: Iterable[Mapping[str, Any]]) -> None:
    """Import the classes that the user's own configs name, from the current folder too."""
    if "" not in sys.path:
        sys.path.append("")
    for name, value in (setting for config in configs for setting in flat_settings(config)):
        if name in ("model.class_path", "data.class_path"):
            with suppress(ImportError, ValueError):  # parsing the config reports it
                _asked_for.append(import_module(str(value).rpartition(".")[0]))


def may_be_loaded(class_path: str) -> bool:
    return class_path.startswith(OUR_PACKAGES) or bool(_asked_for)


def recorded_class(class_path: str, base: type[Base]) -> type[Base]:
    module, _, name = class_path.rpartition(".")
    file = module.rpartition(".")[2]
    places = list(_asked_for)
    if class_path.startswith(OUR_PACKAGES):
        with suppress(ImportError):
            places.append(import_module(module))
    for found in (vars(place).get(name) for place in places):
        if isinstance(found, type) and issubclass(found, base) and found.__module__.split(".")[-1] == file:
            return found
    raise ModelError(
        f"This was trained with the class {class_path}, which is not part of livefair. "
        f"Name the file that defines it, as in --plugin {file}.py."
    )


def path_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


def _imported(file: Path) -> ModuleType:
    name, spec = file.stem, spec_from_file_location(file.stem, file)
    if not file.is_file() or spec is None or spec.loader is None:
        raise ModelError(f"--plugin {file} is not a Python file.")
    if earlier := sys.modules.get(name):
        if Path(getattr(earlier, "__file__", None) or "").resolve() == file:
            return earlier
        if name not in _plugin_names:
            raise ModelError(f"--plugin {file} has the name of another module. Rename the file.")
    _plugin_names.add(name)
    sys.path.append(str(file.parent))  # for the files beside it, and for loader workers
    sys.modules[name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
