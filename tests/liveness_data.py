"""The anti-spoofing datasets' names at any size, and stores made from them by the real readers."""

from itertools import islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from datamodules.faces.crop_settings import CropSettings
from datamodules.sources import msu_mfsd, padisi_face
from datamodules.sources.catalogue import list_source
from datamodules.store_writer import write_store

PADISI_HEADER = "transaction_id,trial_id,trial_name,modality,ground_truth,participant_id,race"


def touch(folder, paths):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).touch()
    return folder


def oulu_npu(people=None):
    splits = {"Train": range(1, 21), "Dev": range(21, 36), "Test": range(36, 56)}
    return [
        f"{split}_files/{phone}_{session}_{subject:02d}_{access}.avi"
        for split, subjects in splits.items()
        for subject, phone, session, access in product(subjects[:people], "123456", "123", "12345")
    ]


def casia_fasd(people=None):
    return [
        f"{split}_release/{subject}/{name}.avi"
        for split, count in [("train", 20), ("test", 30)]
        for subject in range(1, count + 1)[:people]
        for name in [*"12345678", "HR_1", "HR_2", "HR_3", "HR_4"]
    ]


def replay_attack(people=None):
    attacks = ["print_{}_highdef_photo"]
    attacks += [
        f"{device}_{{}}_{device}_{kind}" for device in ("mobile", "highdef") for kind in ("photo", "video")
    ]
    paths = []
    for split, subjects in {"train": range(1, 16), "devel": range(16, 31), "test": range(31, 51)}.items():
        for subject, light in product(subjects[:people], ["adverse", "controlled"]):
            client = f"client{subject:03d}_session01"
            paths += [f"{split}/real/{client}_webcam_authenticate_{light}_{take}.mov" for take in "12"]
            paths += [
                f"{split}/attack/{support}/attack_{attack.format(client)}_{light}.mov"
                for support, attack in product(["fixed", "hand"], attacks)
            ]
    return paths


def msu_mfsd_names(people=None):
    kinds = [("real", ""), *product(["attack"], ["ipad_video_", "iphone_video_", "printed_photo_"])]
    return [
        f"scene01/{label}/{label}_client{subject:03d}_{camera}_SD_{instrument}scene01.{extension}"
        for subjects in msu_mfsd.SUBJECTS.values()
        for subject in subjects[:people]
        for camera, extension in [("android", "mp4"), ("laptop", "mov")]
        for label, instrument in kinds
    ]


def siw(people=None):
    """The real totals per type and replay medium, spread over the subjects."""
    totals = {
        "Train": (range(1, 91), [357, 357], [170, 169], [360, 360, 358, 285]),
        "Test": (range(91, 166), [300, 299], [157, 157], [300, 300, 298, 250]),
    }
    return [
        f"{split}/{'live' if kind == 1 else 'spoof'}/{who:03d}/"
        f"{who:03d}-{camera}-{kind}-{medium}-{session}.mov"
        for split, (subjects, *kinds) in totals.items()
        for kind, media in enumerate(kinds, 1)
        for medium, total in enumerate(media, 1)
        for session, camera, who in islice(product("12", "12", subjects[:people]), people or total)
    ]


def mask_3dmad(people=None):
    takes = product(range(1, 18)[:people], "123", "12345")
    return [f"Data/{subject:02d}_0{session}_0{take}.hdf5" for subject, session, take in takes]


def hkbu_mars(people=None):
    """Version 2, with the unpadded subject of its attack/09."""
    return [
        f"{label}/{who:02d}/0{camera}_0{light}_{'9' if (label, who) == ('attack', 9) else f'{who:02d}'}.avi"
        for label, who, camera, light in product(
            ["real", "attack"], range(1, 13)[:people], "1234567", "123456"
        )
    ]


def casia_3dmask(people=None):
    subjects = [f"09{27 + number // 33}_{number % 33:03d}" for number in range(48)][:people]
    live = [f"Real/{subject}/{take}.MOV" for subject in subjects for take in (1, 15, 16, 17, 22, 23)]
    return live + [f"Fake/{subject}/{a}/{b}.MOV" for subject, a, b in product(subjects, "123", "123456")]


def padisi_rows(people=360, attacks=(140, 56, 71, 27, 232, 206, 33, 66, 93), live=1105):
    """(ground truth, participant) per still. Participants show attacks in threes, and are also seen live."""
    codes = [f"m50{category}01" for category, count in enumerate(attacks, 1) for _ in range(count)]
    rows = [(code, f"p{position // 3 * 7 % people}") for position, code in enumerate(codes)]
    return rows + [("m00000", f"p{position % people}") for position in range(live)]


def write_padisi_table(folder, rows):
    """Returns the stills' identifiers."""
    lines = [
        f"t{n},{n:08x},FACE_SMILE_WITH_GLASS,FACE,{code},{who},Asian" for n, (code, who) in enumerate(rows)
    ]
    touch(folder, [padisi_face.STILLS_FILE])
    (folder / padisi_face.TABLE_FILE).write_text("\n".join([PADISI_HEADER, *lines]))
    return [f"ID_t{n}_{n:08x}_FACE_SMILE_WITH_GLASS" for n in range(len(rows))]


NAMES = {
    "oulu_npu": oulu_npu,
    "casia_fasd": casia_fasd,
    "replay_attack": replay_attack,
    "msu_mfsd": msu_mfsd_names,
    "siw": siw,
    "3dmad": mask_3dmad,
    "hkbu_mars": hkbu_mars,
    "casia_3dmask": casia_3dmask,
}
# Subjects per split: the fewest that every named protocol can work with.
FEWEST_PEOPLE = {"siw": 2}


def store_records(folder, dataset, records, size=2, frames=1, faceless=()):
    """A store of noise, in which live samples are the brighter ones."""
    rng = np.random.default_rng(list(f"{folder.name} {dataset}".encode()))

    def crops(record):
        low, count = 96 * (record.label == "live"), 0 if record.sample in faceless else frames
        return list(rng.integers(low, low + 160, (count, size, size, 3), dtype=np.uint8))

    samples = ((record, crops(record)) for record in records)
    write_store(folder, dataset, CropSettings("box", size, 0.2), samples, synthetic=True)


def write_protocol_stores(root, datasets=(*NAMES, "padisi_face"), size=32, whole=False):
    """Stores on which every named protocol resolves: a few people each, or the official counts if `whole`."""
    for dataset in datasets:
        with TemporaryDirectory() as folder:
            if dataset == "padisi_face":
                write_padisi_table(Path(folder), padisi_rows() if whole else padisi_rows(12, [3] * 9, 24))
            else:
                touch(Path(folder), NAMES[dataset](None if whole else FEWEST_PEOPLE.get(dataset, 1)))
            store_records(root / dataset, dataset, list_source(dataset, Path(folder)).records, size)
    return root
