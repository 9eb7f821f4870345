import json
from collections import Counter
from dataclasses import replace
from itertools import islice

import av
import pytest

from benchmarks.trial_attacks import EYE_BAND, TRAINING_SETS, WHOLE_FACE, trial_sets
from datamodules.demo.datasets import DATASETS, IDENTITIES, PARTIAL_PEOPLE, SAMPLES
from datamodules.demo.writing import generate_once
from datamodules.sources.catalogue import list_source
from datamodules.store import Store

DOMAINS = {name: DATASETS[name].write for name in ("oulu_npu", "casia_fasd", "replay_attack", "msu_mfsd")}


@pytest.mark.parametrize("name", DOMAINS)
def test_the_real_reader_labels_every_clip_as_it_is_drawn(name, tmp_path):
    clips = list(DOMAINS[name].clips())
    for path, text in ({clip.path: "" for clip in clips} | dict(DOMAINS[name].lists)).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    listing = list_source(name, tmp_path)
    read = {record.media.path: record for record in listing.records}
    assert [read[tmp_path / clip.path].attack or "live" for clip in clips] == [clip.kind for clip in clips]
    same_people = {(clip.subject, read[tmp_path / clip.path].subject) for clip in clips}
    assert len(same_people) == len({drawn for drawn, _ in same_people}) == len({r for _, r in same_people})
    assert not listing.skipped
    assert not any(record.media.untagged_rotation for record in listing.records)


@pytest.mark.parametrize("name", DOMAINS)
def test_a_domain_prepares_whole_and_is_marked_synthetic(name, tmp_path, livefair):
    source, domain = tmp_path / "source", DOMAINS[name]
    generate_once(source, replace(domain, clips=lambda: islice(domain.clips(), 4)))
    outcome = livefair("prepare", name, source, "--root", tmp_path, "--frames", 2, "--workers", 1, "--json")
    assert json.loads(outcome.out)["crops"] == 8
    assert Store(tmp_path / name).synthetic
    video = source / next(domain.clips()).path
    with av.open(str(video)) as container:
        assert video.suffix[1:] in container.format.name.split(",")


def test_no_person_is_in_two_datasets():
    people = Counter([*PARTIAL_PEOPLE, *IDENTITIES, *{person for person, _ in SAMPLES.values()}])
    for domain in DOMAINS.values():
        people.update({domain.first_person + clip.subject for clip in domain.clips()})
    assert set(people.values()) == {1}


def test_an_interrupted_folder_leaves_nothing_and_a_finished_one_is_kept(tmp_path):
    def interrupted(folder):
        (folder / "half.txt").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        generate_once(tmp_path / "set", interrupted)
    assert not list(tmp_path.iterdir())
    for text in ("first", "second"):
        generate_once(tmp_path / "set", lambda folder, text=text: (folder / "a.txt").write_text(text))
    assert (tmp_path / "set/a.txt").read_text() == "first"


def test_a_folder_of_other_files_is_not_replaced(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(OSError):
        generate_once(tmp_path, lambda folder: None)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_the_trial_tests_on_unseen_people_camera_and_attack(real_data):
    sets = trial_sets(real_data / "london")
    people = {name: {photo.parent for photo in chosen.photos} for name, chosen in sets.items()}
    parts = [people[name] for name in (*TRAINING_SETS, WHOLE_FACE)]
    assert [len(part) for part in parts] == [23, 23, 22, 34]
    assert len(set().union(*parts)) == 102
    assert people[EYE_BAND] == people[WHOLE_FACE]
    for name in TRAINING_SETS:
        assert sets[name].camera != sets[EYE_BAND].camera == sets[WHOLE_FACE].camera
        assert "partial" not in sets[name].kinds
