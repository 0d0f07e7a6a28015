"""Detect that the library was changed, in its files or from a notebook, as students do."""

from __future__ import annotations

import hashlib
import inspect
import sys
from collections.abc import Iterable
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_COMPUTING = "data", "model", "tasks", "evaluation", "training", "engine", "experiments"


def _file_digests() -> dict[str, str]:
    """Hash each module that can change a result, under its name within the package."""
    files = [file for name in _COMPUTING for file in _PACKAGE.glob(f"{name}/**/*.py")]
    return {
        ".".join(file.relative_to(_PACKAGE).with_suffix("").parts): hashlib.sha256(
            file.read_text("utf-8", "replace").encode()  # as text, whatever its line endings
        ).hexdigest()
        for file in sorted([_PACKAGE / "config.py", _PACKAGE / "presets.py", *files])
    }


_LOADED = _file_digests()


def source_digest(modules: Iterable[str] = _LOADED) -> str:
    """Hash these modules' files, as they were when this process began and as they are now."""
    now = _file_digests()
    both = "".join(_LOADED.get(name, "") + now.get(name, "") for name in modules)
    return hashlib.sha256(both.encode()).hexdigest()[:16]


def saved_since_loading() -> bool:
    """Whether the files have changed since this process read them."""
    return _file_digests() != _LOADED


def patched(modules: Iterable[str] = _LOADED) -> bool:
    """Whether a function, class or method of these modules was replaced by a user's own."""
    for module in filter(None, (sys.modules.get(f"u2gnn_lab.{name}") for name in modules)):
        for thing in list(vars(module).values()):
            defined_here = inspect.isclass(thing) and thing.__module__ == module.__name__
            if any(map(_is_users, [thing, *(vars(thing).values() if defined_here else ())])):
                return True
    return False


def _is_users(thing: object) -> bool:
    if inspect.isfunction(thing):
        home = thing.__globals__.get("__name__", "")  # which functools.wraps leaves alone
    elif inspect.isclass(thing):
        home = thing.__module__
    else:
        return False
    package = home.partition(".")[0]
    if package in ("u2gnn_lab", *sys.stdlib_module_names) or package.startswith("namedtuple_"):
        return False
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return not {"site-packages", "dist-packages"} & set(Path(file).parts)
