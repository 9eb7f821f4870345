"""From sections to the HTML file."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from datamodules.atomic import write_text
from lightning_app.reports.sections import Section


def write_sections(out: Path, sections: Sequence[Section]) -> None:
    """A page that takes its first section's title."""
    write_page(out, sections[0].title, sections[0].labels, [], sections)


def write_page(
    out: Path, title: str, labels: list[str], notes: list[str], sections: Sequence[Section]
) -> None:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    page = templates.get_template("page.html.jinja")
    write_text(out, page.render(title=title, labels=labels, notes=notes, sections=sections))
