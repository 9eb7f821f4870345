"""BUPT-Globalface."""

from pathlib import Path

from datamodules.sources.bupt import Edition, read_bupt
from datamodules.sources.records import Listing

EDITION = Edition(
    words=("global", "race_unbalance"),
    record_images={},
    tree_images={},
    identities=38_737,
    record_notes=(
        "Race codes were read as in Balancedface (0 Caucasian, 1 Indian, 2 Asian, 3 African), which is "
        "unconfirmed for Globalface. Another order would change the groups' names, not the training.",
    ),
)


def read(source: Path) -> Listing:
    return read_bupt(source, EDITION)
