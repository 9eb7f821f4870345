"""Importing an ONNX file: the options say what the graph does not show, and trial runs find the rest."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from datamodules.onnx_sessions import open_session
from lightning_app.errors import CommandError
from lightning_app.export.checks import TOLERANCES, difference, in_two_batches
from lightning_app.export.import_options import GraphOptions, WrittenNetwork, trial_faces
from lightning_app.export.onnx_files import PREFIX, OnnxFile, expand_weights, read_onnx_file
from lightning_app.export.onnx_wrapper import INPUT, Pixels, Reading, with_own_outputs, wrapped
from lightning_app.inference.model_folder import GRAPH_FILE
from lightning_app.inference.onnx_runtime import as_network
from lightning_app.inference.runtimes import fixed_batches
from modules.errors import ModelError

SHORTEST_EMBEDDING = 8  # fewer values are classes


def write_wrapped(path: Path, options: GraphOptions, folder: Path) -> WrittenNetwork:
    file = read_onnx_file(path)
    pixels = _pixels(file, options)
    faces, own_batch = trial_faces(pixels.side), file.batch or 1
    with _running(path):
        expand_weights(file)
        own_outputs = _own_outputs(file, pixels, faces, own_batch)
    reading = _reading(file, options, own_outputs)
    batch: int | None = own_batch
    with _running(path):
        graph = wrapped(file, pixels, reading, own_batch)
        outputs = as_network(open_session(graph), own_batch)(faces)[: len(faces)]
    # Most graphs that declare one batch size work for any. Those that do not fail here, or differ.
    with suppress(ModelError), _running(path):
        free = wrapped(file, pixels, reading, None)
        found = in_two_batches(as_network(open_session(free), None), faces)
        if difference(found, outputs) <= TOLERANCES["recognition"]["32"]:
            graph, batch = free, None
    (folder / GRAPH_FILE).write_bytes(graph)
    settings = {"Pixels": _pixels_text(pixels), "Output": _reading_text(reading)}
    return WrittenNetwork(
        "recognition" if reading.live is None else "liveness", pixels.side, settings, outputs, batch
    )


@contextmanager
def _running(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # its errors share no narrower base class
        cause = ascii(str(error).strip().partition("\n")[0].replace(PREFIX, "")[-300:])
        raise ModelError(
            f"ONNX Runtime cannot run {path}: {cause}. Check the file and any --size."
        ) from error


def _pixels(file: OnnxFile, options: GraphOptions) -> Pixels:
    height, width = file.height or options.size, file.width or options.size
    if height is None or width is None:
        raise CommandError("The graph takes images of any size. Give the one it was trained on with --size.")
    if options.size not in (None, height, width):
        raise CommandError(
            f"The graph takes {height} x {width} pixels, not {options.size}. Leave --size out."
        )
    mean, std = options.mean or [0.0], options.std or [1.0]
    if file.takes_raw_pixels:
        if set(mean) != {0} or set(std) != {1}:
            raise CommandError(
                "The graph normalises pixels from 0 to 255 itself. Leave --mean and --std out."
            )
    elif options.mean is None and options.std is None:
        raise CommandError(
            "The graph does not show how its pixels are normalised. For values from -1 to 1, pass "
            "--mean 127.5 --std 127.5; from 0 to 1, --std 255; from 0 to 255, --std 1."
        )
    elif 0 < max(mean) < 1 and max(std) < 1:
        raise CommandError("--mean and --std are for pixels from 0 to 255. Multiply these by 255.")
    return Pixels(height, width, options.colour or "rgb", mean, std)


def _own_outputs(file: OnnxFile, pixels: Pixels, faces: np.ndarray, batch: int) -> dict[str, np.ndarray]:
    """Each output of floats, as (faces, values), under the maker's name for it."""
    session = open_session(with_own_outputs(file, pixels, batch))
    names = [
        output.name
        for output in session.get_outputs()
        if output.type.startswith(("tensor(float", "tensor(double"))
    ]
    runs = [session.run(names, {INPUT: images}) for images in fixed_batches(faces, batch)]
    return {
        name.removeprefix(PREFIX): np.concatenate([run[place].reshape(batch, -1) for run in runs])
        for place, name in enumerate(names)
        if runs[0][place].size >= batch and runs[0][place].size % batch == 0
    }


def _reading(file: OnnxFile, options: GraphOptions, outputs: dict[str, np.ndarray]) -> Reading:
    is_liveness = options.live is not None or options.margin is not None
    name = _output_name(outputs, options.output, is_liveness)
    values, output = outputs[name], PREFIX + name
    count = values.shape[1]
    if count >= SHORTEST_EMBEDDING and not is_liveness:
        return Reading(output, count)
    if count == 1 and options.live not in ("high", "low"):
        raise CommandError(
            f"{name!r} is one liveness score. Say which end is live: --live high or --live low."
        )
    if count > 1 and options.live not in range(count):
        raise CommandError(
            f"{name!r} has {count} values. Say which is the live class: --live 0 to {count - 1}."
        )
    if options.margin is None:
        raise CommandError(
            "Say how much of the scene this liveness model sees with --margin: its crop's side is 1 + MARGIN "
            "times the face's."
        )
    probabilities = file.is_squashed(output) and values.min() >= 0 and (count > 1 or values.max() <= 1)
    return Reading(output, count, options.live, bool(probabilities))


def _output_name(outputs: dict[str, np.ndarray], asked: str | None, is_liveness: bool) -> str:
    if not outputs:
        raise ModelError("The graph gives no scores for each image. Import one that gives them as floats.")
    if asked is not None:
        names = [asked] if asked in outputs else []
    else:
        names = [name for name, x in outputs.items() if (x.shape[1] < SHORTEST_EMBEDDING) == is_liveness]
        names = names or list(outputs)
    if len(names) != 1:
        listed = ", ".join(f"{name!r} ({values.shape[1]} values)" for name, values in outputs.items())
        raise CommandError(f"The graph's outputs are {listed}. Choose one with --output.")
    return names[0]


def _pixels_text(pixels: Pixels) -> str:
    mean, std = (" ".join(f"{value:g}" for value in values) for values in (pixels.mean, pixels.std))
    return f"{pixels.height} x {pixels.width}, {pixels.colour.upper()}, mean {mean}, std {std}"


def _reading_text(reading: Reading) -> str:
    name = reading.output.removeprefix(PREFIX)
    if reading.live is None:
        return f"{name}: an embedding of {reading.values} values"
    return f"{name}: {'probabilities' if reading.probabilities else 'logits'}; {reading.live} is live"
