"""PCA, t-SNE and UMAP behind one call, and a measure of how far to trust the result."""

from __future__ import annotations

import io
import re
import threading
import warnings
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout

import numpy as np
from scipy.spatial.distance import cdist

Progress = Callable[[float, str], None]
"""Told the share done, and what is happening."""

NAMES = {"pca": "PCA", "tsne": "t-SNE", "umap": "UMAP"}
TRUST_NEIGHBORS = 5
_FEWEST = 5  # distinct points below which only PCA makes sense
_TSNE_ITERATIONS, _ANCHORS = 1000, 1000
_ONE_UMAP = threading.Lock()  # two threads in numba at once can abort the process


def principal_plane(x: np.ndarray, others: np.ndarray | None = None) -> tuple[np.ndarray, float]:
    """The first two principal components, and the share of the variance that they keep.

    Given `others`, it is they that are placed, on the plane of `x`.
    """
    centre, padding = x.mean(0, dtype=float), ((0, 0), (0, max(0, 2 - x.shape[1])))
    x = np.pad(x - centre, padding)
    variances, axes = np.linalg.eigh(x.T @ x)
    axes = axes[:, :-3:-1]
    axes = axes * np.sign(axes[np.abs(axes).argmax(0), [0, 1]])
    kept = float(variances[-2:].sum() / variances.sum()) if variances.sum() > 0 else 1.0
    return (x if others is None else np.pad(others - centre, padding)) @ axes, kept


def reduce(
    x: np.ndarray,
    method: str,
    perplexity: float,
    neighbors: int,
    min_dist: float,
    seed: int,
    progress: Progress | None = None,
) -> tuple[np.ndarray, list[str]]:
    """t-SNE or UMAP of distinct vectors, with a note on whatever had to be adjusted."""
    count, notes = len(x), []
    few = f"there {'is' if count == 1 else 'are'} only {count} distinct"
    if count < _FEWEST:
        note = f"This is PCA: {NAMES[method]} needs {_FEWEST} different embeddings, and {few}."
        return principal_plane(x)[0], [note]
    x = (x - x.mean(0)) / x.std(0).max()
    if method == "tsne":
        if perplexity > (most := max(1, (count - 1) // 3)):
            notes.append(f"Perplexity lowered from {perplexity:g} to {most}: {few} embeddings.")
        return _tsne(x, min(perplexity, most), seed, progress), notes
    if neighbors >= count:
        notes.append(f"Neighbours lowered from {neighbors} to {count - 1}: {few} embeddings.")
    return _umap(x, min(neighbors, count - 1), min_dist, seed, progress), notes


def exercise_umap() -> None:
    """Make UMAP compile both of its neighbour searches. It switches at 4,096 points."""
    for count in 100, 4100:
        _umap(np.random.default_rng(0).normal(size=(count, 8)), 15, 0.1, 0, None)


def trustworthiness(x: np.ndarray, xy: np.ndarray) -> float | None:
    """Venna and Kaski's measure: 1 if each point's neighbours on the map are its true ones.

    Above 1,000 points it is the mean over 1,000 of them. None if there are too few to tell.
    """
    count, k = len(x), min(TRUST_NEIGHBORS, (len(x) - 1) // 2)
    if k < 1:
        return None
    anchors = np.random.default_rng(0).permutation(count)[:_ANCHORS]
    true, shown = cdist(x[anchors], x), cdist(xy[anchors], xy)
    rows = np.arange(len(anchors))
    true[rows, anchors] = shown[rows, anchors] = np.inf
    near = np.argpartition(shown, k - 1, axis=1)[:, :k]
    ranks = np.array([(true < true[rows, column, None]).sum(1) + 1 for column in near.T])
    return float(1 - 2 * (ranks - k).clip(0).sum(0).mean() / (k * (2 * count - 3 * k - 1)))


class _Listener(io.StringIO):
    """Neither library has a callback, so their progress is read from what they print."""

    def __init__(self, pattern: str, total: int, stage: str, progress: Progress) -> None:
        super().__init__()
        self.pattern, self.total, self.stage, self.progress = pattern, total, stage, progress

    def write(self, text: str) -> int:
        if found := re.search(self.pattern, text):
            self.progress(min(int(found[1]) / self.total, 1.0), self.stage)
        return len(text)


def _tsne(x: np.ndarray, perplexity: float, seed: int, progress: Progress | None) -> np.ndarray:
    from sklearn.manifold import TSNE

    start = principal_plane(x)[0]
    start = start / start[:, 0].std() + np.random.default_rng(seed).normal(0, 0.1, start.shape)
    model = TSNE(
        perplexity=perplexity, init=start * 1e-4, max_iter=_TSNE_ITERATIONS,
        random_state=seed, verbose=2 if progress else 0,
    )  # fmt: skip
    listener = progress and _Listener(r"Iteration (\d+)", _TSNE_ITERATIONS, "Placing", progress)
    with redirect_stdout(listener) if listener else nullcontext():
        return model.fit_transform(x)


def _umap(
    x: np.ndarray, neighbors: int, min_dist: float, seed: int, progress: Progress | None
) -> np.ndarray:
    tell = progress or (lambda share, stage: None)
    bar = {"file": _Listener(r"(\d+)%", 100, "Placing", tell), "disable": False}
    with _ONE_UMAP, warnings.catch_warnings(action="ignore"):
        tell(0, "Loading UMAP, which takes a minute or more until it has once been compiled")
        from umap import UMAP

        model = UMAP(
            n_neighbors=neighbors, min_dist=min_dist, random_state=seed, n_jobs=1,
            init=principal_plane(x)[0].astype(np.float32), tqdm_kwds=bar,
        )  # fmt: skip
        return model.fit_transform(x.astype(np.float32))
