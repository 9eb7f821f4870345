"""The datasets that `prepare` knows: who distributes each, and which module reads it."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from datamodules.errors import DataError

if TYPE_CHECKING:
    from datamodules.sources.records import Listing

Task = Literal["liveness", "recognition"]
SYNTHETIC_MARKER = "SYNTHETIC.txt"  # at the top of a source folder whose faces or attacks are generated
RESEARCH_AGREEMENT = (
    "released under the distributor's signed agreement; read it before any use beyond research"
)
NON_COMMERCIAL = "non-commercial research only; no part may be redistributed"
NO_LICENCE = "published for research without a licence; the photographs belong to others"
PACKED_TERMS = "those of the dataset that it was packed from; insightface's are for non-commercial research"
OWN_TERMS = "the user's own data, on the user's own terms"


class Source(NamedTuple):
    title: str
    task: Task
    distributor: str
    terms: str = RESEARCH_AGREEMENT
    test_only: bool = False  # it ships verification pairs, and is never trained on
    reader: str = ""  # the module in this package, unless it has the dataset's name

    @property
    def is_own(self) -> bool:
        return self.terms == OWN_TERMS


IDIAP = "the Idiap Research Institute"
CASIA = "the Institute of Automation, Chinese Academy of Sciences (CASIA)"
MSU = "Michigan State University"
BUPT = "Beijing University of Posts and Telecommunications"
BFW_AUTHORS = "the BFW authors (visionjo/facerec-bias-bfw)"
UMASS = "the University of Massachusetts Amherst"
PACKER = "insightface, or whoever packed it"

SOURCES = {
    "oulu_npu": Source("OULU-NPU", "liveness", "the University of Oulu"),
    "casia_fasd": Source("CASIA-FASD", "liveness", CASIA),
    "replay_attack": Source("Replay-Attack", "liveness", IDIAP),
    "msu_mfsd": Source("MSU-MFSD", "liveness", MSU),
    "siw": Source("SiW", "liveness", MSU),
    "3dmad": Source("3DMAD", "liveness", IDIAP, reader="mask_3dmad"),
    "hkbu_mars": Source("HKBU-MARs", "liveness", "Hong Kong Baptist University"),
    "casia_3dmask": Source("CASIA-SURF 3DMask", "liveness", CASIA),
    "padisi_face": Source("PADISI-Face", "liveness", "the USC Information Sciences Institute"),
    "celeba_spoof": Source("CelebA-Spoof", "liveness", "the CelebA-Spoof authors"),
    "siw_mv2": Source("SiW-Mv2", "liveness", MSU),
    "flip_frames": Source("FLIP frames", "liveness", "each original dataset's owner"),
    "ssdg_frames": Source("SSDG frames", "liveness", "each original dataset's owner"),
    "safas_frames": Source("SA-FAS frames", "liveness", "each original dataset's owner"),
    "bupt_balancedface": Source("BUPT-Balancedface", "recognition", BUPT),
    "bupt_globalface": Source("BUPT-Globalface", "recognition", BUPT),
    "rfw": Source("RFW", "recognition", BUPT, NON_COMMERCIAL, test_only=True),
    "bfw": Source("BFW", "recognition", BFW_AUTHORS, NON_COMMERCIAL, test_only=True),
    "lfw": Source("LFW", "recognition", UMASS, NO_LICENCE, test_only=True),
    "insightface_bin": Source("Packed pairs", "recognition", PACKER, PACKED_TERMS, test_only=True),
    "insightface_rec": Source("Packed faces", "recognition", PACKER, PACKED_TERMS),
    "liveness_folder": Source("your own liveness data", "liveness", "you", OWN_TERMS),
    "identity_folder": Source("your own identities", "recognition", "you", OWN_TERMS),
}


def list_source(dataset: str, source: Path, **options: int) -> "Listing":
    """Read a download's names and lists. Every file in it is then either read or among the skipped."""
    from datamodules.sources.records import Skipped
    from datamodules.sources.unread import unread_files

    if not source.exists():
        raise DataError(f"{source} does not exist. Give the folder that holds {SOURCES[dataset].title}.")
    source = source.absolute()
    listing = import_module(f"{__package__}.{SOURCES[dataset].reader or dataset}").read(source, **options)
    if source.is_dir():
        listing.lists.append(source / SYNTHETIC_MARKER)
        reason = f"not among the files that {dataset} reads"
        listing.skipped += [Skipped(path, reason) for path in unread_files(listing, source)]
    return listing
