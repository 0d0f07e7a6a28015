"""A faster trainer for stock U2GNN, with many folds at once. docs/engine.md works an example.

Three exact shortcuts remove most of the work: equal sequences are computed once, equal tokens
are held once with the log of their count as a score bias, and the last step computes only the
centre token. `packing` finds the repeats ahead of the step; `stack` does the arithmetic.

What is left is so small that autograd's bookkeeping would cost more than the numbers. Each
operation therefore returns its result and a function that carries a gradient back through it.

These three functions are the only way in, and `training/acceleration.py` is their only caller.
"""

from u2gnn_lab.engine.inference import embeddings
from u2gnn_lab.engine.stack import recognises
from u2gnn_lab.engine.trainer import trainers

__all__ = ["embeddings", "recognises", "trainers"]
