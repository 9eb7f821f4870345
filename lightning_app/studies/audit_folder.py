"""What an audit may replace: an earlier audit, and never anything else."""

from pathlib import Path

from lightning_app.errors import CommandError
from lightning_app.export.replacing import DISPOSABLE
from lightning_app.runs.folder import PAGE_FILE, RESULTS_FILE, Run


def check_is_audit(path: Path) -> None:
    run, ours = Run(path), set()
    if run.is_audit:
        ours = {path / RESULTS_FILE, path / PAGE_FILE, run.dev_scores.parent}
        ours |= set(map(run.test_scores, run.results.test_sets))
    if other := next((e for e in path.rglob("*") if e not in ours and e.name not in DISPOSABLE), None):
        raise CommandError(
            f"{path} holds {other.relative_to(path)}, which is no part of an audit. Give --out a new folder."
        )
