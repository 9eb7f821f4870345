"""Reading and editing an exported model's description."""

import json

from lightning_app.inference.runtimes import fastest_first

CPU_CHOICES = [choice for choice in fastest_first() if choice[0] != "cuda"]


def description(folder):
    return json.loads((folder / "model.json").read_text())


def edit_description(folder, **changes):
    (folder / "model.json").write_text(json.dumps(description(folder) | changes))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
