"""One of insightface's verification files, such as lfw.bin, cfp_fp.bin or agedb_30.bin."""

from pathlib import Path

from datamodules.sources.files import only_file
from datamodules.sources.official_pairs import read_bin, with_folds
from datamodules.sources.records import Listing


def read(source: Path) -> Listing:
    path = only_file(source, ".bin")
    listing = Listing([], notes=[f"{path.name} names nobody, so overlap with training data is unchecked."])
    listing.pairs = with_folds(read_bin(path, path.stem, listing.records))
    return listing
