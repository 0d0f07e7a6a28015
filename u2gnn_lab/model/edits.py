"""Students change the model in place. These tell when they have."""

from __future__ import annotations

import hashlib
import inspect
import sys
from pathlib import Path


def source_digest() -> str:
    """Of the files in this folder, as they are now."""
    sources = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:16]


_LOADED = source_digest()


def saved_since_loading() -> bool:
    """Whether the files have changed since this process read them."""
    return source_digest() != _LOADED


def patched() -> bool:
    """Whether a function or a class of this folder was replaced in memory, as from a notebook."""
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{__package__}.") and name.rpartition(".")[2] not in _PLUMBING:
            for thing in list(vars(module).values()):
                own = inspect.isclass(thing) and thing.__module__ == name
                if any(map(_foreign, [thing, *(vars(thing).values() if own else ())])):
                    return True
    return False


_PLUMBING = "edits", "loading", "wrapped"


def _foreign(thing: object) -> bool:
    home = getattr(thing, "__module__", None) or ""
    known = home.partition(".")[0] in ("u2gnn_lab", "torch", *sys.stdlib_module_names)
    return (inspect.isfunction(thing) or inspect.isclass(thing)) and not known
