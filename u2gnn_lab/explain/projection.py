"""A run's embeddings on a plane. Maps are seeded, and kept in the run's folder."""

from __future__ import annotations

import hashlib
import json
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from safetensors import SafetensorError
from scipy.linalg import orthogonal_procrustes

from u2gnn_lab.config import Option
from u2gnn_lab.data.checks import counted
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain import space
from u2gnn_lab.explain.space import describe
from u2gnn_lab.explain.trace import distinct_rows
from u2gnn_lab.runs.run import Run

Progress = Callable[[float, str], None]  # it is told the share done, and what is happening

NAMES = {"pca": "PCA", "tsne": "t-SNE", "umap": "UMAP"}
_FEWEST = 5  # distinct points below which only PCA makes sense
_TRUST_NEIGHBORS, _TRUST_POINTS = 5, 2000
_ONE_UMAP = threading.Lock()  # two threads in numba at once can abort the process


def principal_plane(x: np.ndarray, others: np.ndarray | None = None) -> tuple[np.ndarray, float]:
    """Return the first two principal components, and the share of the variance that they keep.

    With `others`, those are projected on the components of `x`.
    """
    from sklearn.decomposition import PCA

    placed = x if others is None else others
    if (x == x[0]).all():
        return np.zeros((len(placed), 2)), 1.0
    pca = PCA(min(2, x.shape[1]), random_state=0).fit(x.astype(float))
    xy = np.pad(pca.transform(placed), ((0, 0), (0, 2 - pca.n_components_)))
    return xy, float(pca.explained_variance_ratio_.sum())


def reduce(
    x: np.ndarray,
    method: str,
    perplexity: float,
    neighbors: int,
    min_dist: float,
    seed: int,
    progress: Progress | None = None,
) -> tuple[np.ndarray, list[str]]:
    """Run t-SNE or UMAP on distinct vectors, and note whatever had to be adjusted."""
    count, notes = len(x), []
    few = f"there {'is' if count == 1 else 'are'} only {count} distinct"
    if count < _FEWEST:
        note = f"This is PCA: {NAMES[method]} needs {_FEWEST} different embeddings, and {few}."
        return principal_plane(x)[0], [note]
    x = (x - x.mean(0)) / x.std(0).max()
    if progress:
        slow = ", which takes a minute or more until UMAP has once been compiled"
        progress(0.2, f"Placing {count:,} points{slow if method == 'umap' else ''}")
    if method == "tsne":
        most = max(1, (count - 1) // 3)
        if perplexity > most:
            notes.append(f"Perplexity lowered from {perplexity:g} to {most}: {few} embeddings.")
        return _tsne(x, min(perplexity, most), seed), notes
    if neighbors >= count:
        notes.append(f"Neighbours lowered from {neighbors} to {count - 1}: {few} embeddings.")
    return _umap(x, min(neighbors, count - 1), min_dist, seed), notes


def exercise_umap() -> None:
    """Make UMAP compile both of its neighbour searches. It switches at 4,096 points."""
    for count in 100, 4100:
        _umap(np.random.default_rng(0).normal(size=(count, 8)), 15, 0.1, 0)


def trustworthiness(x: np.ndarray, xy: np.ndarray) -> float | None:
    """Compute Venna and Kaski's measure: 1 if each point's neighbours on the map are true ones.

    Above 2,000 points it is that of a sample. None if there are too few to tell.
    """
    from sklearn import manifold

    k = min(_TRUST_NEIGHBORS, (len(x) - 1) // 2)
    if k < 1:
        return None
    sample = np.random.default_rng(0).permutation(len(x))[:_TRUST_POINTS]
    return float(manifold.trustworthiness(x[sample], xy[sample], n_neighbors=k))


def _tsne(x: np.ndarray, perplexity: float, seed: int) -> np.ndarray:
    from sklearn.manifold import TSNE

    start = principal_plane(x)[0]  # with noise, or the seed would change nothing
    start = start / start[:, 0].std() + np.random.default_rng(seed).normal(0, 0.1, start.shape)
    return TSNE(perplexity=perplexity, init=start * 1e-4, random_state=seed).fit_transform(x)


def _umap(x: np.ndarray, neighbors: int, min_dist: float, seed: int) -> np.ndarray:
    with _ONE_UMAP, warnings.catch_warnings(action="ignore"):
        from umap import UMAP

        start = principal_plane(x)[0].astype(np.float32)
        model = UMAP(neighbors, min_dist=min_dist, init=start, random_state=seed, n_jobs=1)
        return model.fit_transform(x.astype(np.float32))


# A parameter's group is the method that it belongs to.
PARAMETERS = {
    "perplexity": Option(
        30.0, "About how many neighbours each point keeps close.", "tsne", low=1.0, high=200.0
    ),
    "neighbors": Option(
        15, "Few show local detail; many show the overall shape.", "umap", low=2, high=200
    ),
    "min_dist": Option(0.1, "How tightly points may pack.", "umap", low=0.0, high=1.0),
    "seed": Option(0, "The same seed gives the same map.", "tsne umap", low=0, high=2**32 - 1),
}


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a map, beside the run."""

    method: str = "pca"
    level: str = ""  # by default, what the run predicts
    source: str | None = None
    fold: int | None = None
    perplexity: float = PARAMETERS["perplexity"].default
    neighbors: int = PARAMETERS["neighbors"].default
    min_dist: float = PARAMETERS["min_dist"].default
    seed: int = PARAMETERS["seed"].default

    def settled(self, run: Run) -> Recipe:
        """Check the recipe, name its source, and reset the parameters of other methods."""
        space.check_choice("method", self.method, list(NAMES))
        level = self.level or run.task.level.maps[0]
        space.check_choice("level", level, run.task.level.maps)
        run.checked_source(self.source)
        values = {
            name: option.check(name, getattr(self, name))
            if self.method in option.group
            else option.default
            for name, option in PARAMETERS.items()
        }
        fold = int(self.fold) if isinstance(self.fold, np.integer) else self.fold
        return replace(self, level=level, source=self.source or run.sources[0], fold=fold, **values)

    def describe(self, run: Run, items: ArrayLike, target: int | str = 0) -> pd.DataFrame:
        return space.describe(run, self.level, np.asarray(items), self.source, self.fold, target)

    @property
    def name(self) -> str:
        digest = hashlib.sha256(json.dumps(asdict(self)).encode()).hexdigest()[:12]
        return f"{self.method}-{self.level}-{digest}"


@dataclass(frozen=True, eq=False)
class Projection:
    """A map. Equal embeddings share one place on it."""

    run: Run = field(repr=False)
    recipe: Recipe
    items: np.ndarray = field(repr=False)  # graph positions, or dataset-wide node numbers
    xy: np.ndarray = field(repr=False)
    trustworthiness: float | None  # over 5 neighbours, among the distinct embeddings
    notes: list[str]  # what was sampled or adjusted

    def table(self, target: int | str = 0) -> pd.DataFrame:
        """Tabulate each point: what it is, what it can be coloured by, and its `x` and `y`."""
        table = self.recipe.describe(self.run, self.items, target)
        return table.assign(x=self.xy[:, 0], y=self.xy[:, 1])


def project(
    run: Run, method: str = "pca", *, progress: Progress | None = None, **settings: Any
) -> Projection:
    """Map a run's embeddings with `"pca"`, `"tsne"` or `"umap"`, or read the map from the run.

    The settings are `level` ("graphs" or "nodes"), `source`, `fold`, `seed`, t-SNE's `perplexity`,
    and UMAP's `neighbors` and `min_dist`. All the points come from one model.
    """
    known = list(asdict(Recipe()))[1:]
    for name in settings:
        space.check_choice("A map's setting", name, known)
    recipe = Recipe(method, **settings).settled(run)
    for name in settings.keys() & PARAMETERS.keys():
        if settings[name] != getattr(recipe, name):
            raise LabError(f"{name} has no effect on {NAMES[method]}. Leave it out.")
    projection = saved(run, recipe)
    if projection is None:
        projection = compute(run, recipe, progress)
        with suppress(OSError, SafetensorError):  # a read-only run still gets its map
            save(projection)
    return projection


def compute(run: Run, recipe: Recipe, progress: Progress | None = None) -> Projection:
    items, notes = space.sample(run, recipe.level)
    x = space.embeddings(run, recipe.level, recipe.source, recipe.fold)[items].astype(float)
    first, inverse = distinct_vectors(x)
    if len(first) < len(x):
        notes.append(
            f"These {len(x):,} {recipe.level} have only "
            f"{counted(len(first), 'different embedding')}: the model cannot tell the others apart."
        )
    if recipe.method == "pca":
        xy, kept = principal_plane(x)
        xy, adjusted = xy[first], [f"The two axes keep {kept:.0%} of the variance."]
    else:
        parameters = {name: getattr(recipe, name) for name in PARAMETERS}
        xy, adjusted = reduce(x[first], recipe.method, **parameters, progress=progress)
    trust = trustworthiness(x[first], xy)
    return Projection(run, recipe, items, xy[inverse].astype(float), trust, notes + adjusted)


def distinct_vectors(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find `distinct_rows`, ignoring the rounding that the order of a sum leaves behind."""
    if not np.isfinite(x).all():
        raise LabError("These embeddings are not finite. Train again with a lower learning_rate.")
    from scipy.sparse.csgraph import connected_components
    from sklearn.neighbors import radius_neighbors_graph

    first, inverse = distinct_rows(x)
    radius = 1e-5 * float(np.median(np.linalg.norm(x, axis=1)))
    group = connected_components(radius_neighbors_graph(x[first], radius), directed=False)[1]
    return distinct_rows(group[inverse, None])


def saved(run: Run, recipe: Recipe) -> Projection | None:
    """Read the map from the run's folder. Return None if it is absent or damaged."""
    name = f"projections/{recipe.name}"
    with suppress(LabError, KeyError):
        about = run.folder.read_json(f"{name}.json")
        arrays = run.folder.read_arrays(f"{name}.safetensors")
        trust, notes = about["trustworthiness"], about["notes"]
        items = space.sample(run, recipe.level)[0]
        if np.array_equal(arrays["items"], items) and arrays["xy"].shape == (len(items), 2):
            return Projection(run, recipe, items, arrays["xy"], trust, notes)
    return None


def save(made: Projection) -> None:
    name, folder = f"projections/{made.recipe.name}", made.run.folder
    folder.write_arrays(f"{name}.safetensors", {"items": made.items, "xy": made.xy})
    about = {"trustworthiness": made.trustworthiness, "notes": made.notes}
    folder.write_json(f"{name}.json", asdict(made.recipe) | about)


def epoch_maps(
    run: Run, level: str = "graphs", source: str | None = None
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Return the sampled graphs or nodes, and their places at each epoch that training kept.

    Each epoch has its own PCA, scaled to one size and rotated to match the epoch after it.
    """
    source = Recipe(level=level, source=source).settled(run).source
    files = sorted((run.path / "snapshots").glob("[0-9]*.safetensors"), reverse=True)
    if not files:
        raise LabError("This run keeps no embeddings of earlier epochs. Train it again for them.")
    maps, later = {}, None
    for file in files:
        name = f"snapshots/{file.name}"
        with run.folder.reading(name):
            arrays = run.folder.read_arrays(name, level)
            items, xy = arrays[""], principal_plane(arrays[f".{source}"])[0]
            xy /= np.sqrt(np.square(xy).sum(1).mean()) or 1
            later = xy if later is None else xy @ orthogonal_procrustes(xy, later)[0]
            maps[int(file.stem)] = later
    return items, dict(sorted(maps.items()))


def epoch_table(
    run: Run, level: str = "graphs", source: str | None = None, target: int = 0
) -> pd.DataFrame:
    """Tabulate `epoch_maps`, with a row for each point and epoch."""
    items, maps = epoch_maps(run, level, source)
    points = describe(run, level, items, source, None, target)
    return pd.concat(points.assign(epoch=n, x=xy[:, 0], y=xy[:, 1]) for n, xy in maps.items())
