import pytest

from datamodules.faces.detectors import DETECTORS, YUNET_FILE, shared_detector


@pytest.fixture(params=DETECTORS)
def detector(request):
    if request.param == "mtcnn":
        return shared_detector("mtcnn")
    return shared_detector("yunet", request.getfixturevalue("real_data") / "models" / YUNET_FILE)
