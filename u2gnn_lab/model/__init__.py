"""The networks. `u2gnn.py` is the one definition of U2GNN: what it says is what trains."""

from u2gnn_lab.model import edits  # noqa: F401 (it notes the files as they are when first read)
