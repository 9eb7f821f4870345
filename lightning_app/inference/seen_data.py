"""The data that an exported model has seen, for the rules in `datamodules.overlap`."""

from datamodules.fingerprints import Fingerprints, of_export
from lightning_app.inference.model_folder import FINGERPRINTS_FILE, ModelFolder


def seen_by(model: ModelFolder) -> list[Fingerprints]:
    """Nothing is known of another maker's weights."""
    about = model.about
    if FINGERPRINTS_FILE not in about.files:
        return []
    datasets = [used["dataset"] for used in about.training["datasets"].values()]
    return of_export(model.file(FINGERPRINTS_FILE).read_bytes(), about.salt, datasets)
