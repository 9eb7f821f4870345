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
OWN_TERMS = "the user's own data, on the user's own terms"


class Source(NamedTuple):
    title: str
    task: Task
    distributor: str
    reader: str  # the module in this package
    terms: str = RESEARCH_AGREEMENT


IDIAP = "the Idiap Research Institute"
CASIA = "the Institute of Automation, Chinese Academy of Sciences (CASIA)"
MSU = "Michigan State University"
BUPT = "Beijing University of Posts and Telecommunications"

SOURCES = {
    "oulu_npu": Source("OULU-NPU", "liveness", "the University of Oulu", "oulu_npu"),
    "casia_fasd": Source("CASIA-FASD", "liveness", CASIA, "casia_fasd"),
    "replay_attack": Source("Replay-Attack", "liveness", IDIAP, "replay_attack"),
    "msu_mfsd": Source("MSU-MFSD", "liveness", MSU, "msu_mfsd"),
    "siw": Source("SiW", "liveness", MSU, "siw"),
    "3dmad": Source("3DMAD", "liveness", IDIAP, "mask_3dmad"),
    "hkbu_mars": Source("HKBU-MARs", "liveness", "Hong Kong Baptist University", "hkbu_mars"),
    "casia_3dmask": Source("CASIA-SURF 3DMask", "liveness", CASIA, "casia_3dmask"),
    "padisi_face": Source("PADISI-Face", "liveness", "the USC Information Sciences Institute", "padisi_face"),
    "celeba_spoof": Source("CelebA-Spoof", "liveness", "the CelebA-Spoof authors", "celeba_spoof"),
    "siw_mv2": Source("SiW-Mv2", "liveness", MSU, "siw_mv2"),
    "flip_frames": Source("FLIP frames", "liveness", "each original dataset's owner", "flip_frames"),
    "ssdg_frames": Source("SSDG frames", "liveness", "each original dataset's owner", "ssdg_frames"),
    "safas_frames": Source("SA-FAS frames", "liveness", "each original dataset's owner", "safas_frames"),
    "bupt_balancedface": Source("BUPT-Balancedface", "recognition", BUPT, "bupt_balancedface"),
    "bupt_globalface": Source("BUPT-Globalface", "recognition", BUPT, "bupt_globalface"),
    "rfw": Source("RFW", "recognition", BUPT, "rfw", NON_COMMERCIAL),
    "bfw": Source("BFW", "recognition", "the BFW authors (visionjo/facerec-bias-bfw)", "bfw", NON_COMMERCIAL),
    "liveness_folder": Source("your own liveness data", "liveness", "you", "liveness_folder", OWN_TERMS),
    "identity_folder": Source("your own identities", "recognition", "you", "identity_folder", OWN_TERMS),
}


def list_source(dataset: str, source: Path) -> "Listing":
    """Read a download's names and lists."""
    if not source.exists():
        raise DataError(f"{source} does not exist. Give the folder that holds {SOURCES[dataset].title}.")
    return import_module(f"{__package__}.{SOURCES[dataset].reader}").read(source)
