"""Finding and reading YAML configs, packaged or the user's."""

from pathlib import Path
from typing import Any

import yaml

from datamodules.limits import MIB, check_file_size
from lightning_app.errors import CommandError

PACKAGED = Path(__file__).parent / "configs"
MAX_CONFIG_BYTES = MIB
MAX_BASES = 10


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML would silently keep only the last of a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(f"{key.value} is given twice, again on line {key.start_mark.line + 1}.")
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def find_config(name: str, beside: Path = Path(), packaged: Path = PACKAGED) -> Path:
    """The file `name`, or else the packaged one of that name."""
    for path in (beside / name, packaged / name, packaged / f"{name}.yaml"):
        if path.is_file():
            return path
    known = ", ".join(sorted(path.name for path in packaged.glob("*.yaml")))
    raise CommandError(f"{name} is neither a file nor one of the packaged ones: {known}.")


def read_yaml(path: Path) -> dict[str, Any]:
    check_file_size(path, MAX_CONFIG_BYTES)
    try:
        with path.open("rb") as file:
            content = yaml.load(file, _UniqueKeyLoader)
    except yaml.YAMLError as error:
        raise CommandError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise CommandError(f"{path} must hold `name: value` settings.")
    return content


def config_layers(name: str) -> list[dict[str, Any]]:
    """A config's settings, preceded by those of the config that its `base` names, and so on."""
    layers: list[dict[str, Any]] = []
    path = find_config(name)
    while len(layers) < MAX_BASES:
        layers.insert(0, read_yaml(path))
        if (base := layers[0].pop("base", None)) is None:
            return layers
        # A user's fas_ocim.yaml may build on the packaged one of the same name.
        path = find_config(str(base), PACKAGED if base == path.name else path.parent)
    raise CommandError(f"{name} has over {MAX_BASES} `base` configs. Do they name each other?")
