import json
import subprocess
import sys
import time

import psutil
import pytest
from PIL import Image

from datamodules.demo.faces import draw_face
from datamodules.store import Store, is_prepared
from tests import tiny

SAVING_EVERY_CROP = (
    "import sys; from datamodules import store_writer; from lightning_app.cli import main;"
    "store_writer.PART_BYTES = 1; sys.exit(main())"
)


@pytest.mark.slow
def test_a_killed_prepare_leaves_no_dataset_and_no_worker_and_keeps_its_crops(livefair, tmp_path):
    (tmp_path / "source/live").mkdir(parents=True)
    for number in range(120):
        Image.fromarray(draw_face(number, size=128)).save(tmp_path / f"source/live/{number}.png")
    arguments = ["prepare", "liveness_folder", tmp_path / "source", "--root", tmp_path, "--workers", "2"]
    folder = tmp_path / "liveness_folder"
    process = subprocess.Popen([sys.executable, "-c", SAVING_EVERY_CROP, *arguments], cwd=tiny.PROJECT)
    while len(list(folder.glob("part-*.arrow"))) < 3:
        assert process.poll() is None
        time.sleep(0.01)
    workers = psutil.Process(process.pid).children()
    process.kill()
    process.wait()
    _, remaining = psutil.wait_procs(workers, timeout=10)
    assert len(workers) >= 2
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in remaining)
    assert not is_prepared(folder)

    assert 3 <= json.loads(livefair(*arguments, "--json").out)["already_prepared"] < 120
    livefair(*arguments, "--name", "unbroken")
    resumed, unbroken = Store(folder), Store(tmp_path / "unbroken")
    assert resumed.manifest(["sample", "first_crop"]).equals(unbroken.manifest(["sample", "first_crop"]))
    assert all((resumed.image(n, 224) == unbroken.image(n, 224)).all() for n in range(120))
