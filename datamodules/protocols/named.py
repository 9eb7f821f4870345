"""The protocols that have names. docs/protocols.md says which videos each pool holds."""

from collections.abc import Iterator

import pandas as pd

from datamodules.errors import DataError
from datamodules.protocols.published import PublishedProtocol
from datamodules.protocols.selection import Selection
from datamodules.protocols.subjects import shuffled, subjects_of
from datamodules.sources.records import LIVE

DEFAULT_PROTOCOL = "ICM-O"
OCIM = {"O": "oulu_npu", "C": "casia_fasd", "I": "replay_attack", "M": "msu_mfsd"}
MASK_SETS = {"3DMAD": "3dmad", "HKBU": "hkbu_mars", "3DMask": "casia_3dmask"}
TRAIN, TEST = ["train"], ["test"]
SSDG_POOL = ["train", "test"]
PADISI_FULL_FACE = ["02", "03", "04", "05", "07"]
PADISI_PARTIAL = {"funny-eye": "01", "paper-glasses": "08"}


def _cross_domain() -> Iterator[PublishedProtocol]:
    for name in ("ICM-O", "OCI-M", "OMI-C", "OCM-I", "MI-C", "MI-O"):
        *train, test = (Selection(OCIM[letter], SSDG_POOL) for letter in name.replace("-", ""))
        yield PublishedProtocol(name, train, test)


def _oulu() -> Iterator[PublishedProtocol]:
    def protocol(name: str, *unseen: tuple[str, str, str], family: str | None = None) -> PublishedProtocol:
        """Each of `unseen` is a column, its one-digit values in train and dev, and those in test."""
        train = Selection("oulu_npu", TRAIN, {column: list(values) for column, values, _ in unseen})
        test = Selection("oulu_npu", TEST, {column: list(values) for column, _, values in unseen})
        return PublishedProtocol(name, [train], test, official_dev_only=True, family=family)

    session, instrument = ("session", "12", "3"), ("access", "124", "135")
    phones = {fold: ("phone", "123456".replace(fold, ""), fold) for fold in "123456"}
    yield protocol("OULU-1", session)
    yield protocol("OULU-2", instrument)
    yield from (protocol(f"OULU-3-{fold}", phone, family="OULU-3") for fold, phone in phones.items())
    yield from (
        protocol(f"OULU-4-{fold}", phone, session, instrument, family="OULU-4")
        for fold, phone in phones.items()
    )


def _siw() -> Iterator[PublishedProtocol]:
    yield PublishedProtocol("SiW-1", [Selection("siw", TRAIN, first_frames=60)], Selection("siw", TEST))
    for medium in "1234":
        train = Selection("siw", TRAIN, attacks={"attack": ["replay"], "medium": set("1234") - {medium}})
        test = Selection("siw", TEST, attacks={"attack": ["replay"], "medium": [medium]})
        yield PublishedProtocol(f"SiW-2-{medium}", [train], test, family="SiW-2")
    for fold, seen, unseen in [(1, "print", "replay"), (2, "replay", "print")]:
        train = Selection("siw", TRAIN, attacks={"attack": [seen]})
        test = Selection("siw", TEST, attacks={"attack": [unseen]})
        yield PublishedProtocol(f"SiW-3-{fold}", [train], test, family="SiW-3")


def _unseen_masks() -> Iterator[PublishedProtocol]:
    sources = [Selection("oulu_npu", SSDG_POOL), Selection("siw", SSDG_POOL)]
    for name, dataset in MASK_SETS.items():
        yield PublishedProtocol(f"OS-{name}", sources, Selection(dataset))


def _padisi_test_half(manifest: pd.DataFrame) -> set[str]:
    """Everyone with a partial attack, then others until half of the live samples are theirs.

    People with a full-face attack come last, so that few of those attacks are lost to training.
    """
    chosen = subjects_of(manifest[manifest["category"].isin(PADISI_PARTIAL.values())])
    full_face = subjects_of(manifest[manifest["category"].isin(PADISI_FULL_FACE)])
    live = manifest["subject"][manifest["label"] == LIVE].value_counts()
    wanted = live.sum() // 2 - live[live.index.isin(chosen)].sum()
    for subject in sorted(shuffled(set(live.index) - chosen), key=full_face.__contains__):
        if wanted > 0:
            chosen.add(subject)
            wanted -= live[subject]
    return chosen


def _padisi_training_half(manifest: pd.DataFrame) -> set[str]:
    return subjects_of(manifest) - _padisi_test_half(manifest)


def _partial_attacks() -> Iterator[PublishedProtocol]:
    train = Selection("padisi_face", attacks={"category": PADISI_FULL_FACE}, subjects=_padisi_training_half)
    for name, category in PADISI_PARTIAL.items():
        test = Selection("padisi_face", attacks={"category": [category]}, subjects=_padisi_test_half)
        yield PublishedProtocol(f"PADISI-{name}", [train], test)


PROTOCOLS = {
    protocol.name: protocol
    for family in (_cross_domain, _oulu, _siw, _unseen_masks, _partial_attacks)
    for protocol in family()
}


def family_of(name: str) -> str:
    """OULU-3 for its fold OULU-3-1. A protocol that is no fold is its own family."""
    return getattr(PROTOCOLS.get(name), "family", None) or name


def named_protocol(name: str) -> PublishedProtocol:
    for protocol in PROTOCOLS.values():
        if protocol.name.lower() == name.strip().lower():
            return protocol
    raise DataError(
        f"There is no protocol {name!r}. Choose one of {', '.join(PROTOCOLS)}, "
        "or name your own datasets with --data.train and --data.test."
    )
