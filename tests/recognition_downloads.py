"""Pieces of miniature recognition downloads, and a way to prepare them."""

import json
import struct

import cv2
import numpy as np

from datamodules.faces.crops import TEMPLATE
from datamodules.store import Store

MAGIC = bytes.fromhex("0a23d7ce")


def encoded(image, extension=".png"):
    return cv2.imencode(extension, np.ascontiguousarray(image[..., ::-1]))[1].tobytes()


def flat_face(red, side=112):
    return encoded(np.full((side, side, 3), (red, 0, 0), np.uint8), ".jpg")


def marked(points, width, height):
    """A dark image with a white dot on each (x, y) point."""
    image = np.full((height, width, 3), 20, np.uint8)
    for x, y in np.round(points).astype(int).tolist():
        cv2.circle(image, (x, y), 3, (255, 255, 255), -1)
    return image


def shows_template(crop):
    return all(crop[y, x].min() > 200 for x, y in np.round(TEMPLATE).astype(int)) and crop.mean() < 40


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def record_bytes(labels, image=b""):
    """As MXNet writes a record: split wherever the magic number is on a four-byte boundary."""
    if isinstance(labels, list):
        data = struct.pack(f"<IfQQ{len(labels)}f", len(labels), 0, 0, 0, *labels) + image
    else:
        data = struct.pack("<IfQQ", 0, labels, 0, 0) + image
    cuts = [at for at in range(0, len(data), 4) if data[at : at + 4] == MAGIC]
    parts = [data[start + 4 : end] for start, end in zip([-4, *cuts], [*cuts, len(data)], strict=True)]
    flags = [1, *[2] * (len(parts) - 2), 3] if cuts else [0]
    return b"".join(
        MAGIC + struct.pack("<I", flag << 29 | len(part)) + part + bytes(-len(part) % 4)
        for flag, part in zip(flags, parts, strict=True)
    )


def write_recordio(rec, records):
    """`records` maps keys to `record_bytes`, in the file's order."""
    offsets = np.cumsum([0, *map(len, records.values())])
    save(
        rec.with_suffix(".idx"), "".join(f"{key}\t{at}\n" for key, at in zip(records, offsets, strict=False))
    )
    return save(rec, b"".join(records.values()))


def prepared(livefair, dataset, source, root):
    """Run the real `prepare`. Gives its summary and the store."""
    outcome = livefair("prepare", dataset, source, "--root", root, "--workers", 1, "--json")
    assert not outcome.status, outcome.err
    return json.loads(outcome.out), Store(root / dataset)


def crops(store):
    return [store.image(crop, 112) for crop in store.manifest()["first_crop"]]
