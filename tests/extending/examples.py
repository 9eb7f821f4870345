"""The examples of docs/extending.md, as files."""

import re

from tests.tiny import PROJECT

PAGE = (PROJECT / "docs" / "extending.md").read_text()
BLOCKS = re.findall(r"```(\w+)\n# (\S+)\n(.*?)```", PAGE, re.S)
[COMMANDS] = re.findall(r"```sh\n(.*?)```", PAGE, re.S)


def write_examples(folder, *names):
    """A diff's first line says after which line of the file the rest goes."""
    found = [(kind, folder / name, text) for kind, name, text in BLOCKS if name in names]
    assert len(found) == len(names)
    for kind, path, text in found:
        if kind == "diff":
            context, added = (line[1:] for line in text.splitlines(keepends=True))
            assert path.read_text().count(context) == 1
            text = path.read_text().replace(context, context + added)
        path.write_text(text)
