"""Finding a download's files and reading its lists."""

import os
import posixpath
from collections import deque
from collections.abc import Collection, Sequence
from pathlib import Path, PureWindowsPath

from datamodules.errors import DataError
from datamodules.limits import MAX_LIST_BYTES, check_file_size

LITTER = frozenset({"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "lost+found"})


def is_litter(name: str) -> bool:
    """What archivers and file managers leave behind. Hidden names include .DS_Store and ._*."""
    return name.startswith(".") or name.lower() in LITTER


def suffix(path: str) -> str:
    """The extension in lower case, with its dot."""
    dot = path.rfind(".")
    return path[dot:].lower() if dot > path.rfind("/") else ""


def walk(folder: Path, suffixes: Collection[str] | None = None) -> list[str]:
    """The sorted paths, relative and with "/", of the files at any depth that have one of `suffixes`.

    Linked folders are followed. Each folder is entered once, under its real name if it has one here.
    """
    found: list[str] = []
    entered = set()
    waiting = deque([""])
    while waiting:
        prefix = waiting.popleft()
        current = folder / prefix
        try:
            status = current.stat()
            if (status.st_dev, status.st_ino) in entered:
                continue
            entered.add((status.st_dev, status.st_ino))
            with os.scandir(current) as scan:
                entries = sorted((entry for entry in scan if not is_litter(entry.name)), key=lambda e: e.name)
        except OSError as error:
            raise DataError(f"{current} cannot be read as a folder: {error.strerror}.") from error
        for entry in entries:
            if entry.is_symlink() and os.path.isdir(entry):  # noqa: PTH112  (False for a link to itself)
                waiting.append(f"{prefix}{entry.name}/")
            elif entry.is_dir(follow_symlinks=False):
                waiting.appendleft(f"{prefix}{entry.name}/")
            elif suffixes is None or suffix(entry.name) in suffixes:
                found.append(prefix + entry.name)
    return sorted(found)


def files_in(folder: Path, extension: str) -> list[Path]:
    """Those in `folder` itself, not below it."""
    return sorted(
        path for path in folder.glob("*") if suffix(path.name) == extension and not is_litter(path.name)
    )


def named(paths: Sequence[str], name: str) -> list[str]:
    """Those of `paths` whose file name is `name` in any case, the shallowest first."""
    ending = f"/{name.lower()}"
    return sorted((path for path in paths if f"/{path.lower()}".endswith(ending)), key=lambda p: p.count("/"))


def find(folder: Path, name: str) -> Path | None:
    """The shallowest file called `name`, in any case, at any depth below `folder`."""
    if (folder / name).is_file():
        return folder / name
    paths = named(walk(folder, {suffix(name)}), name)
    return folder / paths[0] if paths else None


def only_file(source: Path, extension: str) -> Path:
    """`source` itself if it is a file, else the one file with this extension in or below it."""
    if source.is_file():
        return source
    paths = walk(source, {extension})
    if not paths:
        raise DataError(f"{source} holds no {extension} file. Unpack the download and give its folder.")
    if len(paths) > 1:
        raise DataError(
            f"{source} holds {len(paths)} {extension} files, such as {paths[0]} and {paths[1]}. "
            f"Prepare one at a time, under its own name: {source / paths[0]} --name {Path(paths[0]).stem}"
        )
    return source / paths[0]


def read_text(path: Path, limit: int = MAX_LIST_BYTES) -> str:
    try:
        check_file_size(path, limit)
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def read_lines(path: Path, limit: int = MAX_LIST_BYTES) -> list[tuple[int, str]]:
    """A list file's lines, stripped and without the blank ones, each with its number from 1."""
    lines = enumerate(map(str.strip, read_text(path, limit).split("\n")), start=1)
    return [(number, line) for number, line in lines if line]


def relative_inside(folder: Path, listed: str) -> str:
    """A path from a list, relative to `folder` and with "/". One that leads out of `folder` is refused."""
    path = posixpath.normpath(listed.replace("\\", "/"))
    if path.startswith("/"):
        path = path.removeprefix(f"{folder.absolute().as_posix()}/")
    drive = path[1:2] == ":" and PureWindowsPath(path).drive
    if drive or "\0" in path or path.partition("/")[0] in ("", ".", ".."):
        raise DataError(f"{listed!r} is not a file inside {folder}. List paths relative to that folder.")
    return path


def inside(folder: Path, listed: str) -> Path:
    """Join a path from a list to `folder`. One that leads out of `folder` is refused."""
    return folder / relative_inside(folder, listed)
