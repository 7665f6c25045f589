"""People publish reports, so messages lose the names of machines and of the folders on them."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

_NAME = r"""[^\s/'"`:;,<>()\[\]{}|]+"""
_FOLDER = rf"{_NAME}(?:(?<!\.\w)(?<!\.\w\w)(?<!\.\w\w\w) {_NAME}){{0,3}}"  # as in `My Documents`
_BEGINS = r"(?:(?<![\w/.~<)\]*])|(?<=\B-[IL])|(?<=file://))(?!(?<=:)//)"
_PATH = re.compile(rf"{_BEGINS}(?:/+{_FOLDER}(?=/))+/+{_NAME}")
_HOME = re.compile(r"/(home|Users)/[^/]+")


def _shortened(found: re.Match[str]) -> str:
    if _HOME.fullmatch(path := found[0]):
        return "~"
    _, is_installed, in_package = path.rpartition("-packages/")
    return f".../{in_package if is_installed else path.rpartition('/')[2]}"


def remover(hosts: Iterable[str], runs: Iterable[Path]) -> Callable[[str], str]:
    """Paths in the project start there, and of any other only the end is left.

    The project is the folder that holds a run's `results`.
    """
    folders = (x for run in runs for x in (run.absolute(), run.resolve()))
    projects = {x.parent.parent for x in folders if x.parent.name == "results"} - {Path("/")}
    known = sorted(projects, key=lambda folder: (-len(folder.parts), folder))
    roots = [re.compile(rf"{_BEGINS}{re.escape(str(x))}(/+|(?![\w.-]))") for x in known]
    names = {name for host in hosts for name in (host, host.partition(".")[0]) if name}
    words = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    host = re.compile(rf"(?<![^\W_])(?:{words})(?![^\W_])")

    @cache
    def public(text: str) -> str:
        for root in roots:
            text = root.sub(lambda found: "" if found[1] else ".", text)
        return host.sub("HOST", _PATH.sub(_shortened, text))

    return public
