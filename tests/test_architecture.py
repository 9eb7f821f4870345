"""Imports run one way, and importing does nothing but define things."""

import ast
import json
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[1]
PACKAGES = ("lightning_app", "modules", "losses", "datamodules")
MAY_IMPORT = {
    "lightning_app": PACKAGES,
    "modules": ("modules", "losses", "datamodules.batches"),
    "losses": ("losses",),
    "datamodules": ("datamodules",),
}
# Each room of lightning_app may import those before it, and nothing imports the last two.
ROOMS = ("errors", "tasks", "runs", "inference", "reports", "tracking", "training", "export")
ROOMS += ("explanations", "studies", "commands", "cli")
PRIVATE_TO_LIGHTNING = (
    "fit_loop",
    "_batches_that_stepped",
    "launcher",
    "_checkpoint_connector",
    "_signal_connector",
)
OURS = (*PACKAGES, "benchmarks", "tests", "cli")
LIGHTNING = ("lightning", "pytorch_lightning", "lightning_fabric")
SOURCES = {
    ".".join(path.relative_to(PROJECT).with_suffix("").parts): path
    for package in PACKAGES
    for path in sorted((PROJECT / package).rglob("*.py"))
}

# Attempts are recorded as well as refused, since a library may swallow the error.
IMPORT_ALL = """
import importlib, json, sys

attempts = []

def refuse(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        attempts.append(event)
        raise OSError("no network while importing")

sys.addaudithook(refuse)
for name in sys.argv[1:]:
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != "openvino":  # an extra
            raise

import torch

group, cuda = torch.distributed.is_initialized(), torch.cuda.is_initialized()
print(json.dumps({"network": attempts, "group": group, "cuda": cuda}))
"""


def imported(source, module):
    """Every dotted name that `source` imports, inside functions too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"{base}.{alias.name}" for alias in node.names)


def imports_of(module):
    return set(imported(SOURCES[module].read_text(), module))


def within(name, packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def reachable(module):
    """What `module` imports, itself or through other modules of ours."""
    names, seen, waiting = set(), set(), {module}
    while waiting:
        seen.add(current := waiting.pop())
        names |= imports_of(current)
        waiting |= {other for other in SOURCES.keys() - seen if any(within(name, [other]) for name in names)}
    return names


def test_late_and_relative_imports_are_seen():
    source = "import a.b\ndef f():\n    from ..errors import E\n    from datamodules import store"
    assert set(imported(source, "modules.networks.x")) == {"a.b", "modules.errors.E", "datamodules.store"}


@pytest.mark.parametrize("package", PACKAGES)
def test_imports_run_one_way(package):
    modules = [module for module in SOURCES if within(module, [package])]
    assert modules
    assert not [
        (module, name)
        for module in modules
        for name in imports_of(module)
        if within(name, OURS) and not within(name, MAY_IMPORT[package])
    ]


def test_rooms_import_one_way():
    rooms = {module: module.split(".")[1] for module in SOURCES if within(module, ["lightning_app"])}
    assert set(rooms.values()) == {*ROOMS, "__init__", "__main__"}
    for module, room in rooms.items():
        if room in ROOMS:
            allowed = {room, *ROOMS[: ROOMS.index(room)]} - ({"commands"} - {room})
            used = {name.split(".")[1] for name in imports_of(module) if within(name, ["lightning_app"])}
            assert used <= allowed, module


def test_no_modules_import_each_other():
    """Except for type annotations."""
    graph = {}
    for module, path in SOURCES.items():
        source = re.sub(r"\nif TYPE_CHECKING:\n(    .*\n|\n)+", "\n", path.read_text())
        graph[module] = {
            other for name in imported(source, module) for other in (name, name.rpartition(".")[0])
        }
    assert len(list(TopologicalSorter(graph).static_order())) > len(SOURCES)


def test_one_file_touches_lightnings_private_state():
    pattern = re.compile(rf"\.({'|'.join(PRIVATE_TO_LIGHTNING)})\b|\"launcher\"")
    touching = [module for module, path in SOURCES.items() if pattern.search(path.read_text())]
    assert touching == ["lightning_app.training.internals"]


@pytest.mark.parametrize(
    ("package", "barred"),
    [("modules.networks", LIGHTNING), ("losses", LIGHTNING), ("modules.metrics", (*LIGHTNING, "torch"))],
)
def test_plain_packages_do_without_the_framework(package, barred):
    modules = [module for module in SOURCES if within(module, [package])]
    assert modules
    assert not [(module, name) for module in modules for name in reachable(module) if within(name, barred)]


def test_packages_import_nothing_and_none_is_named_utils():
    assert not [module for module in SOURCES if module.endswith(".__init__") and imports_of(module)]
    assert not [module for module in SOURCES if "utils" in module.split(".")]


def test_importing_touches_no_network_gpu_or_process_group():
    names = [module.removesuffix(".__init__") for module in SOURCES]
    command = [sys.executable, "-c", IMPORT_ALL, *names]
    finished = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert json.loads(finished.stdout) == {"network": [], "group": False, "cuda": False}
