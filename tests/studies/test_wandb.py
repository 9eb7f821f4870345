"""Runs are written offline and read back. The workspace's server is a mock inside this process."""

import json
import struct
from pathlib import Path

import pytest

from lightning_app.runs.folder import Run
from lightning_app.tracking.account import effective_mode
from tests import tiny
from tests.wandb_server import KEY

BLOCK = 32768
TERMS = ("ls", "dual", "sc", "trip", "tran")


def records(path):
    """A .wandb file is a LevelDB log of protobuf records, after a header of seven bytes."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, place, pieces = path.read_bytes(), 7, b""
    while place + 7 <= len(content):
        if BLOCK - place % BLOCK < 7:
            place += BLOCK - place % BLOCK
            continue
        _, size, kind = struct.unpack_from("<IHB", content, place)
        pieces += content[place + 7 : place + 7 + size]
        place += 7 + size
        if kind in (1, 4):  # a whole record, or the last piece of one
            yield Record.FromString(pieces)
            pieces = b""


class Logged:
    """All that was logged to the offline runs in `folder`."""

    def __init__(self, folder):
        found = [
            record for path in sorted(folder.glob("wandb/offline-run-*/*.wandb")) for record in records(path)
        ]
        self.runs = [record.run for record in found if record.HasField("run")]
        self.config = self._values(self.runs[0].config.update)
        self.history = [self._values(record.history.item) for record in found if record.HasField("history")]
        self.summary = self._values(item for record in found for item in record.summary.update)
        self.files = [path for path in folder.glob("wandb/offline-run-*/files/**/*") if path.is_file()]

    def table(self, key):
        [path] = [path for path in self.files if path.name.rsplit("_", 2)[0] == key]
        return json.loads(path.read_text())

    @staticmethod
    def _values(items):
        return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


@pytest.fixture(autouse=True)
def logged_out(wandb_server):
    import wandb

    wandb.teardown()  # it keeps the settings that it first read
    yield
    wandb.teardown()


def test_the_mode_is_online_only_when_logged_in(monkeypatch):
    assert effective_mode() == effective_mode("online") == "offline"
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    assert effective_mode() == "online"


def test_a_cell_logs_its_config_terms_and_results_and_the_study_its_table(ablate, tmp_path):
    options = ["--wandb.mode", "offline", "--wandb.tags", "[mine]", "--protocols", "MI-C"]
    result = ablate("ldcformer_table7", *options)
    run = Run(Path(result["cells"][0]["run"]))
    logged = Logged(run.folder)
    assert {(one.run_id, one.run_group, one.job_type) for one in logged.runs} == {
        (run.record.wandb_id, "study", "fit")
    }
    assert set(logged.runs[0].tags) == {"mine", "ldcformer_table7", "ldcformer", "MI-C"}
    assert {name: logged.config[name] for name in run.config} == run.config
    assert (logged.config["variant"], logged.config["protocol"]) == ("ldcformer", "MI-C")
    steps = [row for row in logged.history if "loss/total" in row]
    assert [row["trainer/global_step"] for row in steps] == [0, 1]
    for term, weight in zip(TERMS, (1, 0.004, 0.004, 0.1, 0.1), strict=True):
        assert steps[1][f"loss/{term}"] == pytest.approx(run.logs()[f"loss/{term}"].dropna().iloc[1])
        assert steps[1][f"loss_weighted/{term}"] == pytest.approx(weight * steps[1][f"loss/{term}"])
    auc = run.results.test_sets["casia_fasd"]["auc"]
    assert logged.summary["test/auc"] == auc and logged.summary["synthetic"] is True
    assert logged.table("results")["data"][0][:2] == ["MI-C", f"{auc:.2f}"]
    assert not [path for path in logged.files if path.suffix in (".png", ".jpg", ".ckpt")]

    study = Logged(tmp_path / "study")
    assert (study.runs[0].run_group, study.runs[0].job_type) == ("study", "results")
    assert study.table("results")["columns"] == result["tables"][0]["columns"]
    assert "Not comparable" in str(study.table("results_notes"))

    from lightning_app.tracking.dashboard import sections

    keys = {key for row in logged.history for key in row} | logged.summary.keys()
    panels = [panel for section in sections() for panel in section.panels]
    plotted = {key for panel in panels for key in getattr(panel, "y", getattr(panel, "metrics", []))}
    only_pcts = {"identity", "race", "ave", "std", "std_population", "ser"}
    assert {key.rpartition("/")[2] for key in plotted - keys} == only_pcts


def test_a_resumed_run_keeps_its_id(livefair, tiny_root, tmp_path):
    run = Run(tmp_path / "run")
    options = ["--wandb.mode", "offline", "--trainer.max_steps", 1]
    assert livefair(*tiny.fit_arguments("fas", tiny_root, run.folder, *options)).status == 0
    assert livefair("fit", "--resume", run.folder, "--trainer.max_steps", 2).status == 0
    logged = Logged(run.folder)
    assert {one.run_id for one in logged.runs} == {run.record.wandb_id}
    assert [row["trainer/global_step"] for row in logged.history if "loss/total" in row] == [0, 1]


class Server:
    """Stands for `wandb.Api()`, and answers the two queries that wandb-workspaces sends."""

    default_entity, app_url = "team", "https://wandb.invalid/"

    def __init__(self):
        self._service_api, self.views, self.refusal = self, {}, None

    def execute_graphql(self, query, variables):
        if self.refusal:
            raise self.refusal
        if "upsertView" in query:
            view_id = variables.get("id") or f"view{len(self.views)}"
            self.views[view_id] = variables | {"id": view_id}
            return {"upsertView": {"view": self.views[view_id]}}
        found = [{"node": view} for view in self.views.values() if view["name"] == variables["viewName"]]
        return {"project": {"allViews": {"edges": found}}}

    def spec(self, view_id="view0"):
        return json.loads(self.views[view_id]["spec"])


@pytest.fixture
def server(monkeypatch):
    import wandb

    mock = Server()
    monkeypatch.setattr(wandb, "Api", lambda: mock)
    monkeypatch.setattr("lightning_app.commands.dashboard.logged_in", lambda: True)
    return mock


def test_dashboard_updates_its_view_and_keeps_added_sections(livefair, server, tmp_path):
    (tmp_path / "shared.yaml").write_text("wandb: {project: faces, group: table4}")
    first = json.loads(livefair("dashboard", tmp_path, "--json").out)
    assert first["created"] and first["url"].startswith("https://wandb.invalid/team/faces?nw=")
    spec = server.spec()
    [runs] = spec["section"]["runSets"]
    assert [one["value"] for one in runs["filters"]["filters"]] == ["fit", "table4"]
    assert [key["name"] for key in runs["grouping"]] == ["protocol.value", "variant.value"]
    assert all(f'"{kind}/{term}"' in json.dumps(spec) for kind in ("loss", "loss_weighted") for term in TERMS)

    sections = spec["section"]["panelBankConfig"]["sections"]
    names = [section["name"] for section in sections]
    sections[1]["name"] = "Mine"
    server.views["view0"]["spec"] = json.dumps(spec)
    assert json.loads(livefair("dashboard", tmp_path, "--json").out) == first | {"created": False}
    assert len(server.views) == 1
    assert [one["name"] for one in server.spec()["section"]["panelBankConfig"]["sections"]] == [
        *names,
        "Mine",
    ]
    assert livefair("dashboard").out.startswith("Created") and len(server.views) == 2


def test_dashboard_reports_a_refusal_without_making_a_second_view(livefair, server):
    assert "cannot select" in livefair("dashboard", "a=b").err
    server.refusal = ValueError("permission denied")
    outcome = livefair("dashboard")
    assert outcome.status == 1 and "permission denied" in outcome.err and not server.views


def test_dashboard_needs_a_login_but_its_dry_run_does_not(livefair):
    outcome = livefair("dashboard")
    assert outcome.status == 1 and "wandb login" in outcome.err
    assert "Loss terms, raw: L_ls; L_dual" in livefair("dashboard", "--dry_run").out
