"""For a notebook of your own in this folder: `from checks import check, claim`."""

from u2gnn_lab.course import check, claim

__all__ = ["check", "claim"]
