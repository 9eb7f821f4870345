import http.client
import io
import json
import re
import shutil
import threading
from pathlib import Path
from wsgiref.simple_server import make_server

import cv2
import numpy as np
import pytest

from datamodules import limits
from datamodules.errors import DataError
from lightning_app.inference.api import Embedding, LivenessModel, ModelError, Outcome, RecognitionModel
from tests.inference.exports import edit_description
from tests.inference.scripted import ANN, BO, MODELS, WALL, beside, blurred, clip, printed, script_networks

API_PAGE = Path(__file__).parents[2] / "docs/api.md"


def png(image):
    return cv2.imencode(".png", image[:, :, ::-1])[1].tobytes()


class Trickle(io.RawIOBase):
    """Like a socket: it cannot seek, and gives a little at a time."""

    def __init__(self, content):
        self._content = io.BytesIO(content)

    def read(self, size=-1):
        return self._content.read(min(size, 1000))


@pytest.fixture(scope="module")
def gate():
    return LivenessModel(MODELS / "fas", runtime="onnxruntime", threshold=1e-9)


@pytest.fixture(scope="module")
def identity():
    return RecognitionModel(MODELS / "fr", runtime="onnxruntime")


def test_bytes_and_files_read_as_their_paths(gate, tmp_path):
    (tmp_path / "face").write_bytes(png(ANN))
    for path in (tmp_path / "face", clip(tmp_path, [ANN] * 3)):
        content, expected, written = path.read_bytes(), gate.predict(path), io.BytesIO()
        written.write(content)
        with path.open("rb") as file:
            for source in (content, bytearray(content), memoryview(content), written, Trickle(content), file):
                [result] = gate.predict_many(source)
                assert (result.score, result.frames) == (expected.score, expected.frames)
        assert result.input == str(path)


def test_an_unusable_upload_is_unreadable(gate, monkeypatch):
    closed = io.BytesIO(png(ANN))
    closed.close()
    results = list(gate.predict_many([b"", b"text", png(ANN)[:999], closed, io.StringIO("text")]))
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", 2000)
    endless = Trickle(png(ANN))
    results += [*gate.predict_many(None), gate.predict(endless)]
    assert all(one.outcome is Outcome.UNREADABLE and one.detail for one in results)
    assert "over the limit" in results[-1].detail and endless.read(1)


def test_a_stored_embedding_logs_in_with_a_file_that_reads_once(gate, identity):
    stored = Embedding.from_json(identity.embed(ANN).to_json())
    assert stored.vector.dtype == np.float32 and stored.model == identity.identity
    result = identity.verify(stored, Trickle(png(ANN)), liveness=gate, enrolled=True)
    assert result.accepted and result.score == pytest.approx(1) and len(result.liveness) == 1
    failed = Embedding.from_json(identity.embed(WALL).to_json())
    assert identity.verify(failed, ANN).outcome is Outcome.NO_FACE


def test_a_reference_may_have_a_ghost_image_and_a_capture_may_not(gate, identity):
    ghost = cv2.copyMakeBorder(cv2.resize(ANN, (112, 112)), 40, 40, 40, 40, cv2.BORDER_REPLICATE)
    card, plain = beside(ANN, ghost), identity.verify(beside(ANN), ANN)
    for liveness in (None, gate):
        result = identity.verify(card, ANN, liveness=liveness, enrolled=True)
        assert result.accepted and result.score == pytest.approx(plain.score, abs=1e-3)
    assert identity.verify(ANN, card, enrolled=True).outcome is Outcome.SEVERAL_FACES
    assert identity.embed(beside(ANN, BO), enrolled=True).failure is Outcome.SEVERAL_FACES


def test_another_models_embedding_is_refused(identity, recognition, fr_copy):
    ours, theirs = identity.embed(ANN), recognition.embed(ANN)
    assert ours.vector.shape == theirs.vector.shape
    for misuse in (identity.compare, identity.verify):
        with pytest.raises(ModelError, match="another model"):
            misuse(ours, theirs)
    edit_description(fr_copy, threshold=0.5)
    (fr_copy / "weights.safetensors").unlink()
    deployed = RecognitionModel(fr_copy, runtime="onnxruntime")
    assert deployed.compare(theirs, deployed.embed(ANN))
    assert RecognitionModel(MODELS / "fr", runtime="torch").compare(
        ours, Embedding("bare", ours.vector.tolist())
    )


def test_misuse_raises_one_error(gate, identity, tmp_path):
    stored = identity.embed(ANN)
    vectors = [None, "text", np.ones(3), stored.vector[None], stored.vector * 0, stored.vector * np.nan]
    for misuse in (
        *(lambda vector=vector: identity.compare(stored, Embedding("bad", vector)) for vector in vectors),
        *(lambda text=text: Embedding.from_json(text) for text in ("", "[1]", "{}", None)),
        lambda: identity.compare(stored, Embedding("bad", None, Outcome.MATCH)),
        lambda: identity.compare(stored, stored.vector),
        lambda: identity.verify(stored, ANN, liveness=gate),
        lambda: identity.verify(ANN, stored, liveness=gate, enrolled=True),
        lambda: identity.verify(ANN, ANN, liveness=MODELS / "fas"),
        lambda: LivenessModel(None),
        lambda: LivenessModel(MODELS / "fas", threshold="0.5"),
    ):
        with pytest.raises(ModelError):
            misuse()
    edit_description(newer := shutil.copytree(MODELS / "fas", tmp_path / "newer"), format_version=99)
    with pytest.raises(ModelError) as raised:
        LivenessModel(newer)
    assert isinstance(raised.value, DataError)


def test_results_say_whether_a_model_is_synthetic(livefair, identity, gate, tmp_path):
    (face := tmp_path / "face.png").write_bytes(png(ANN))
    edit_description(
        real := shutil.copytree(MODELS / "fr", tmp_path / "real"),
        training=identity.about.training | {"synthetic": False},
    )
    assert identity.synthetic and identity.embed(ANN).synthetic
    assert json.loads(livefair("predict", MODELS / "fas", face, "--json").out)[0]["synthetic"] is True
    assert json.loads(livefair("verify", real, face, face, "--json").out)["synthetic"] is False
    assert RecognitionModel(real).verify(face, face, liveness=gate).synthetic


def test_the_documented_back_end(tmp_path, monkeypatch):
    script_networks(monkeypatch)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(MODELS / "fas", "models/liveness")
    shutil.copytree(MODELS / "fr", "models/identity")
    for name in ("passport.jpg", "selfie.jpg"):
        Path(name).write_bytes(png(ANN))
    Path("users").mkdir()
    program = {"__name__": "documented"}
    for example in re.findall(r"```python\n(.*?)```", API_PAGE.read_text(), re.DOTALL):
        exec(example, program)

    with make_server("127.0.0.1", 0, program["login"]) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

        def post(user, body, size=None):
            connection = http.client.HTTPConnection(*server.server_address, timeout=60)
            connection.request("POST", f"/{user}", body, {"Content-Length": size or len(body)})
            with connection.getresponse() as response:
                return response.status, response.read().decode()

        try:
            assert post("ann", png(ANN)) == (200, "match")
            assert post("ann", png(BO)) == (403, "no match")
            assert post("ann", png(printed(ANN))) == (403, "attack")
            assert post("ann", png(blurred(ANN))) == (403, "retake")
            assert post("ann", b"text") == (403, "unreadable")
            assert post("nobody", b"")[0] == 404
            assert post("ann", b"", size=program["LIMIT"] + 1)[0] == post("ann", b"", size=-1)[0] == 413
        finally:
            server.shutdown()
