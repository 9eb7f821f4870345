"""File names for miniatures of the four OCIM datasets, as their distributors lay them out."""

from collections.abc import Iterator
from typing import NamedTuple

# The official subjects, less the six whose Android videos are stored upside down.
MSU_SUBJECTS = {
    "train": (2, 11, 12, 21, 22, 34, 53, 54, 55),
    "test": (1, 13, 14, 23, 24, 26, 28, 29, 30, 32, 33),
}


class Clip(NamedTuple):
    path: str
    subject: int  # unique in its dataset, and below 100
    kind: str  # "live", "print" or "replay"


def oulu_npu() -> Iterator[Clip]:
    kinds = {1: "live", 2: "print", 3: "print", 4: "replay", 5: "replay"}
    for split, subjects in {"Train": range(1, 7), "Dev": range(21, 25), "Test": range(36, 42)}.items():
        for subject in subjects:
            for session, access in ((1, 1), (1, 2), (1, 4), (3, 1), (3, 3), (3, 5)):
                name = f"{subject % 6 + 1}_{session}_{subject:02}_{access}.avi"
                yield Clip(f"{split}_files/{name}", subject, kinds[access])


def casia_fasd() -> Iterator[Clip]:
    kinds = {"1": "live", "HR_1": "live", "3": "print", "HR_2": "print", "7": "replay", "HR_4": "replay"}
    for split, offset in {"train": 0, "test": 20}.items():  # folder numbers restart, but the people differ
        for folder in range(1, 11):
            for stem, kind in kinds.items():
                yield Clip(f"{split}_release/{folder}/{stem}.avi", folder + offset, kind)


def replay_attack() -> Iterator[Clip]:
    for split, subjects in {"train": range(1, 9), "devel": range(9, 14), "test": range(14, 22)}.items():
        for subject in subjects:
            client = f"client{subject:03}_session01"
            for light, support in (("adverse", "hand"), ("controlled", "fixed")):
                attack = f"{split}/attack/{support}/attack"
                yield Clip(f"{split}/real/{client}_webcam_authenticate_{light}_1.mov", subject, "live")
                yield Clip(f"{attack}_print_{client}_highdef_photo_{light}.mov", subject, "print")
                yield Clip(f"{attack}_mobile_{client}_mobile_video_{light}.mov", subject, "replay")


def msu_mfsd() -> Iterator[Clip]:
    for subject in (*MSU_SUBJECTS["train"], *MSU_SUBJECTS["test"]):
        for camera, suffix in {"android": "mp4", "laptop": "mov"}.items():
            take, ending = f"client{subject:03}_{camera}_SD", f"scene01.{suffix}"
            yield Clip(f"scene01/real/real_{take}_{ending}", subject, "live")
            yield Clip(f"scene01/attack/attack_{take}_printed_photo_{ending}", subject, "print")
            yield Clip(f"scene01/attack/attack_{take}_ipad_video_{ending}", subject, "replay")


def msu_mfsd_lists() -> dict[str, str]:
    return {
        f"{split}_sub_list.txt": "".join(f"{subject:02}\n" for subject in subjects)
        for split, subjects in MSU_SUBJECTS.items()
    }
