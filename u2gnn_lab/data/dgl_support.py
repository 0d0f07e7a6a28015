"""The one place that imports DGL, which is no longer released and needs some care."""

import os
import sys
from functools import cache
from importlib.metadata import version
from types import ModuleType
from typing import Any

from u2gnn_lab.errors import LabError


@cache
def import_dgl() -> Any:
    """Import `dgl`, on PyTorch. Where it is absent, a `LabError` says how to get it."""
    os.environ["DGLBACKEND"] = "pytorch"
    try:
        if not version("dgl").startswith("1."):
            # DGL 2 would load a GraphBolt library, built only for the torch versions of its day.
            sys.modules.setdefault("dgl.graphbolt", ModuleType("dgl.graphbolt"))
        import dgl
    except (ImportError, OSError) as error:
        raise LabError(
            f"This needs DGL, which could not be imported ({error}). DGL exists for Python 3.11 "
            "and 3.12 only: install U2GNN Lab on one of those, and it comes along."
        ) from error
    return dgl
