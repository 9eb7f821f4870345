"""Finding and reading YAML configs, packaged or the user's."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from datamodules.limits import MIB, check_file_size
from lightning_app.errors import CommandError

# Settings are laid over each other in order. Each layer is a config, or one word of the command line.
Layer = Mapping[str, Any] | str
PACKAGED = Path(__file__).parents[1] / "configs"
AS_PUBLISHED = ["--data.select_on=target", "--data.score_by=frame"]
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


def layers_of(argv: Sequence[str]) -> list[Layer]:
    """Replace each --config by its files' settings, and shorthands by what they stand for."""
    layers: list[Layer] = []
    remaining = iter(argv)
    for word in remaining:
        option, has_value, value = word.partition("=")
        if option in ("--config", "-c"):
            layers += config_layers(value if has_value else next(remaining, ""))
        elif option == "--root":
            layers.append(f"--data.root{has_value}{value}")
        elif word != "--as_published":
            layers.append(word)
    return [*layers, *AS_PUBLISHED] if "--as_published" in argv else layers


def configs_among(layers: Iterable[Layer]) -> list[Mapping[str, Any]]:
    return [layer for layer in layers if not isinstance(layer, str)]


def options_among(layers: Iterable[Layer]) -> list[str]:
    """The names of the settings that the command line gives."""
    words = (layer for layer in layers if isinstance(layer, str) and layer.startswith("--"))
    return [setting_name(word.partition("=")[0]) for word in words]


def as_options(settings: Mapping[str, Any]) -> list[str]:
    """Settings under their dotted names, as a user would type them."""
    texts = {
        name: one if isinstance(one, str) else json.dumps(one, default=str) for name, one in settings.items()
    }
    return [f"--{name}={text}" for name, text in texts.items()]


def setting_name(option: str) -> str:
    """`--model.init_args.heads` and `model.heads` are one setting."""
    return option.strip().lstrip("-").replace(".init_args.", ".", 1)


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
