import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from lightning_app.runs.checkpoints import KEY, load_checkpoint
from lightning_app.runs.folder import Run, new_run
from tests import tiny

TERMS = {"ls": 1, "dual": 0.004, "sc": 0.004, "trip": 0.1, "tran": 0.1}
BRIEFLY = ("--trainer.max_steps", 2)


@pytest.fixture
def fit(livefair, tiny_root, tmp_path):
    def run(name, *overrides, root=tiny_root):
        return livefair(*tiny.fit_arguments("fas", root, tmp_path / "runs" / name, *overrides))

    return run


@pytest.fixture
def own_run(fas_run, tmp_path):
    return Run(shutil.copytree(fas_run, tmp_path / "runs" / "fas"))


def test_a_run_learns_and_its_metrics_are_those_of_its_score_files(fas_run, livefair):
    run = Run(fas_run)
    figures = run.results.test_sets["oulu_npu"]
    scores, dev = pd.read_csv(run.test_scores("oulu_npu")), pd.read_csv(run.dev_scores)
    assert len(scores) == 21
    assert figures["auc"] == pytest.approx(100 * roc_auc_score(scores["label"] == "live", scores["score"]))
    assert figures["auc"] > 95
    assert set(dev["dataset"]) == {"casia_fasd", "replay_attack", "msu_mfsd"}
    outcome = livefair("evaluate", "pad", run.test_scores("oulu_npu"), "--dev", run.dev_scores, "--json")
    for name in ("threshold", "hter", "apcer", "apcer_pooled", "bpcer", "acer", "eer", "min_hter"):
        assert json.loads(outcome.out)[name] == figures[name]
    assert (run.record.global_batch, run.record.seed, run.record.finished) == (12, 0, True)


def test_every_loss_term_is_logged_raw_and_weighted(fas_run):
    logs = Run(fas_run).logs().dropna(subset="loss/total")
    assert logs["step"].tolist() == list(range(50))
    for name, weight in TERMS.items():
        assert logs[f"loss_weighted/{name}"].tolist() == pytest.approx(
            (weight * logs[f"loss/{name}"]).tolist()
        )
    total = sum(logs[f"loss_weighted/{name}"] for name in TERMS)
    assert logs["loss/total"].tolist() == pytest.approx(total.tolist(), rel=1e-5)


def test_the_checkpoint_has_the_best_dev_eer_and_then_log_loss(fas_run):
    run = Run(fas_run)
    dev = run.logs().dropna(subset="dev/eer").sort_values(["dev/eer", "dev/log_loss"])
    assert len(dev) == 10
    assert run.results.checkpoint == {
        "file": "best.ckpt",
        "epoch": dev["epoch"].iloc[0],
        "step": dev["step"].iloc[0] + 1,
    }


def test_test_alone_gathers_the_protocols_that_share_the_newest_runs_settings(
    fit, livefair, tmp_path, monkeypatch
):
    fit("superseded", *BRIEFLY, "--data.protocol", "OCI-M")
    fit("m", *BRIEFLY, "--data.protocol", "oci-m")
    fit("other_recipe", *BRIEFLY, "--data.protocol", "OMI-C", "--model.sc_weight", 0)
    fit("unfinished", *BRIEFLY, "--data.protocol", "OCM-I")
    Run(tmp_path / "runs/unfinished").update(finished=False)
    fit("o", *BRIEFLY)
    monkeypatch.chdir(tmp_path)
    results = json.loads(livefair("test", "--json").out)
    assert [(run["protocol"], run["run"]) for run in results["runs"]] == [("ICM-O", "o"), ("OCI-M", "m")]
    table = livefair("test").out
    assert all(text in table for text in ("ICM-O", "OCI-M", "Mean", "Target-tuned", "synthetic"))


def test_as_published_selects_on_the_target_and_every_output_says_so(fit, livefair, tmp_path):
    assert "selected on the test set" in fit("p", *BRIEFLY, "--as_published").err
    run = Run(tmp_path / "runs/p")
    assert "as published" in livefair("test", run.folder).out.lower()
    assert run.results.as_published
    assert len(pd.read_csv(run.test_scores("oulu_npu"))) == 21 * 3
    assert set(pd.read_csv(run.dev_scores)["dataset"]) == {"oulu_npu"}
    [retested] = json.loads(livefair("test", run.folder, "--data.select_on", "dev", "--json").out)["runs"]
    assert retested["selected_on"] == "target"


def test_own_lists_and_samples_without_a_face(fit, livefair, tmp_path):
    for name in "abc":
        tiny.write_liveness(tmp_path / "data" / name, faceless=2)
    lists = ["--data.train", "[a]", "--data.dev", "[b]", "--data.test", "[c]"]
    assert fit("own", *BRIEFLY, *lists, root=tmp_path / "data").status == 0
    [metrics] = json.loads(livefair("test", tmp_path / "runs/own", "--json").out)["runs"]
    assert [sample["sample"] for sample in metrics["test_sets"]["c"]["unscored"]] == [
        "0_live.avi",
        "0_print.avi",
    ]
    assert "2 dev samples have no face" in metrics["notes"][0]


def test_other_settings_or_weights_never_replace_a_runs_results(own_run, livefair, tmp_path):
    before = own_run.results
    lone = shutil.copy(own_run.last_checkpoint, tmp_path / "lone.ckpt")
    for arguments in ([own_run.folder, "--data.score_by", "frame"], ["--ckpt_path", own_run.last_checkpoint]):
        assert livefair("test", *arguments).status == 0
    assert own_run.results == before
    assert len(list(own_run.folder.glob("retests/*/metrics.json"))) == 2
    outcome = livefair(
        "test",
        "--config",
        tiny.CONFIGS["fas"],
        "--data.root",
        own_run.config["data"]["init_args"]["root"],
        "--ckpt_path",
        lone,
        "--runs",
        tmp_path,
        "--json",
    )
    assert json.loads(outcome.out)["runs"][0]["checkpoint"]["file"] == "lone.ckpt"


def test_a_run_cannot_be_tested_on_what_it_was_trained_on(own_run, livefair):
    assert "was trained on" in livefair("test", own_run.folder, "--data.protocol", "OCI-M").err
    assert "trains on msu_mfsd" in livefair("test", own_run.folder, "--data.test", "[msu_mfsd]").err


def test_fit_without_data_says_where_to_get_it(livefair, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = livefair("fit", "--config", "fas_ocim.yaml")
    assert outcome.status == 1
    for text in (
        "University of Oulu",
        "Idiap",
        "livefair demo",
        *(f"livefair prepare {n}" for n in tiny.OCIM),
    ):
        assert text in outcome.err
    assert not list(tmp_path.iterdir())
    assert "no trained run" in livefair("test").err


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["--data.protocol", "ICM-X"], "no protocol 'ICM-X'"),
        (["--data.protocol", "ICM-O", "--data.train", "[msu_mfsd]"], "not both"),
        (["--data.train", "[people]"], "holds recognition data"),
        (["--data.batch_size", "7"], "must be even"),
        (["--model.operater", "cdc"], "operater"),
        (["--model.pretrained", "null"], "pretrained is empty"),
        (["--model.families", "9"], "follows from the data"),
        (["--model.ldc_blocks", "4"], "must be 0 to 3"),
        (["--trainer.devices", "0"], "devices"),
        (["--trainer.use_distributed_sampler", "true"], "cannot be used"),
        (["--config", "fas_typo.yaml"], "fas_ocim.yaml"),
    ],
)
def test_wrong_settings_get_a_short_message_and_no_run_folder(fit, tmp_path, overrides, message):
    outcome = fit("wrong", *overrides)
    assert outcome.status == 1
    assert message in outcome.err
    assert len(outcome.err.splitlines()) <= 4
    assert not (tmp_path / "runs").exists()


def test_a_config_with_a_repeated_key_is_refused(fit, tmp_path):
    (tmp_path / "mine.yaml").write_text("trainer:\n  max_epochs: 1\ntrainer:\n  devices: 1\n")
    assert "trainer is given twice, again on line 3" in fit("twice", "--config", tmp_path / "mine.yaml").err


def test_a_new_run_never_overwrites_another(own_run, fit):
    assert "is taken" in fit("fas").err
    assert own_run.tested


def test_runs_started_in_the_same_second_get_separate_folders(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda _: new_run(tmp_path, "ICM-O"), range(12)))
    assert len(set(runs)) == len(list(tmp_path.iterdir())) == 12


def test_the_auxiliary_net_stops_learning_after_its_epochs(fit, tmp_path):
    def weights(epochs):
        fit(f"e{epochs}", "--model.auxiliary_epochs", 1, "--trainer.max_epochs", epochs)
        return load_checkpoint(Run(tmp_path / f"runs/e{epochs}").last_checkpoint).content["state_dict"]

    first, second = weights(1), weights(2)
    changed = {name.split(".")[0] for name in first if not torch.equal(first[name], second[name])}
    assert changed == {"network", "estimators"}


def test_a_checkpoint_cannot_run_code_and_names_a_newer_format(own_run, livefair, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    content = torch.load(own_run.best_checkpoint)
    torch.save(content | {"trap": Trap()}, tmp_path / "trap.ckpt", pickle_module=pickle)
    assert "more than tensors" in livefair("test", "--ckpt_path", tmp_path / "trap.ckpt").err
    assert "more than tensors" in livefair("fit", "--ckpt_path", tmp_path / "trap.ckpt").err
    assert not (tmp_path / "ran").exists()
    content[KEY]["format_version"] += 1
    torch.save(content, tmp_path / "newer.ckpt")
    assert "Upgrade livefair" in livefair("test", "--ckpt_path", tmp_path / "newer.ckpt").err
    (tmp_path / "cut.ckpt").write_bytes(own_run.best_checkpoint.read_bytes()[:999])
    assert "damaged" in livefair("test", "--ckpt_path", tmp_path / "cut.ckpt").err
