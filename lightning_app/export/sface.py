"""OpenCV's SFace, the one model that `import` knows by name."""

import os
from pathlib import Path

from datamodules.errors import DataError
from datamodules.faces.crop_settings import DetectorName
from datamodules.faces.detectors import YUNET_VARIABLE, yunet_weights
from lightning_app.export.import_options import GraphOptions
from lightning_app.export.importing import Maker, import_model, sha256_of
from lightning_app.inference.model_folder import ModelFolder
from lightning_app.reports.terminal import say
from modules.metrics.thresholds import Threshold

REPOSITORY, FILE = "opencv/face_recognition_sface", "face_recognition_sface_2021dec.onnx"
SHA256 = (
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",  # its block-quantised form, int8bq
)
SFACE = Maker(
    "SFace (Yaoyao Zhong, OpenCV Zoo)",
    "Apache-2.0",
    Threshold(0.363, "Its makers' threshold, from OpenCV Zoo; it was not measured on your data."),
)


def import_sface(file: Path | None, out: Path, detector: DetectorName | None) -> ModelFolder:
    path = file or _downloaded()
    if sha256_of(path) not in SHA256:
        raise DataError(
            f"{path} is not OpenCV's SFace: its SHA-256 differs. Download {FILE} again, or import this file "
            "as another model, without the name sface."
        )
    return import_model(path, out, SFACE, GraphOptions(), detector or _detector())


def _downloaded() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, FILE))
    except Exception as error:  # the hub raises its own errors and its HTTP client's
        raise DataError(
            f"SFace could not be downloaded. Get {FILE} from huggingface.co/{REPOSITORY} for --file."
        ) from error


def _detector() -> DetectorName:
    """Both align a face alike, so a machine without network still gets a model that decides the same."""
    if not os.environ.get(YUNET_VARIABLE):
        try:
            yunet_weights()
        except DataError as error:
            say(f"note: {error} Then import again: until then this model uses MTCNN, which starts slowly.")
            return "mtcnn"
    return "yunet"
