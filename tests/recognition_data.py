"""Prepared recognition datasets whose images say who they are."""

from hashlib import blake2b

import numpy as np

from datamodules.faces.crop_settings import CropSettings
from datamodules.sources.records import Record
from datamodules.store_writer import write_store

SIDE = 8


def write_people(folder, groups, images=4, faceless=(), dataset="identity_folder", pairs=None, first=0):
    """`groups` maps names to how many people each has. Person n is `p{n}`, counted from `first`.

    An image's red is its person's number, its green its own number, and its blue rises from left to right.
    Its last row tells the datasets apart. `faceless` holds (person, image) numbers.
    """
    samples = []
    people = [group for group, count in groups.items() for _ in range(count)]
    for person, group in enumerate(people, first):
        for number in range(images):
            crop = np.dstack(np.broadcast_arrays(person, number, np.tile(np.arange(SIDE), (SIDE, 1))))
            crop[-1, :, 1] = list(blake2b(folder.name.encode(), digest_size=SIDE).digest())
            record = Record(f"p{person:03}/{number}", None, f"p{person:03}", group=group)
            samples.append((record, [] if (person, number) in faceless else [crop.astype(np.uint8)]))
    write_store(folder, dataset, CropSettings("aligned", SIDE), samples, pairs)
