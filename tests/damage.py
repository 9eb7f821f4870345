"""Seeded damage to a file's bytes, for fuzzing parsers."""

import random

AWKWARD = [b"\0", b"\xff" * 4, b"\n", b"\t", b" ", b"-", b"nan", b"1e99", b"9" * 25, b"../", b'"']


def damaged_copies(content, count):
    """Copies with a few bytes changed, inserted, dropped or cut off."""
    generator = random.Random(0)
    for _ in range(count):
        copy = bytearray(content)
        for _ in range(generator.randint(1, 3)):
            start = generator.randrange(len(copy) + 1)
            length = generator.choice([0, 1, 1, 1, 4, 4, len(copy)])
            same_length = generator.randbytes(min(length, 4))
            copy[start : start + length] = generator.choice([same_length, generator.choice(AWKWARD), b""])
        yield bytes(copy)
