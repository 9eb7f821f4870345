"""BUPT-Balancedface, which its download calls Equalizedface."""

from pathlib import Path

from datamodules.sources.bupt import Edition, read_bupt
from datamodules.sources.records import Listing

EDITION = Edition(
    words=("balancedface", "equalized", "race_per_7000"),
    record_images={"African": 324_376, "Asian": 325_493, "Caucasian": 326_484, "Indian": 275_063},
    tree_images={"African": 324_376, "Asian": 325_475, "Caucasian": 326_484, "Indian": 275_095},
)


def read(source: Path) -> Listing:
    return read_bupt(source, EDITION)
