"""Three graph kernels, which count substructures and compare the counts: WL, DGK and AWE."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.special import expit

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError

MOST_GRAPHS = 6000


def require_few_graphs(data: GraphDataset) -> None:
    if len(data) > MOST_GRAPHS:
        raise LabError(
            f"A kernel compares every pair of graphs, so its limit is {MOST_GRAPHS:,} graphs, and "
            f"{data.name} has {len(data):,}. Use a subset, or the model forest."
        )


def tally(graphs: np.ndarray, words: np.ndarray) -> sparse.csr_array:
    """Count each word in each graph: (graphs, distinct words in rising order)."""
    columns = np.unique(words, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(words)), (graphs, columns)))


def cosine(rows: sparse.csr_array) -> np.ndarray:
    """Return the rows' inner products, scaled to ones on the diagonal."""
    products = (rows @ rows.T).toarray()
    return products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))


# The WL kernel: Shervashidze et al., "Weisfeiler-Lehman Graph Kernels", JMLR 2011.
#
# A node's first colour is its label. Its next colour names its own together with its neighbours'.
# Two graphs are alike if they hold the same colours equally often.


def wl_kernel(data: GraphDataset, labels: np.ndarray, iterations: int = 3) -> np.ndarray:
    """Compare every two graphs, from 0 to 1. `labels` holds a whole number for each node."""
    require_few_graphs(data)
    return cosine(sparse.hstack(colour_counts(data, labels, iterations)))


def colour_counts(data: GraphDataset, labels: np.ndarray, iterations: int) -> list[sparse.sparray]:
    """Count the colours in each graph: of the labels, and after each iteration."""
    colourings = [labels]
    for _ in range(iterations):
        colourings.append(refine(data, colourings[-1]))
    return [tally(data.graph_of_node, colours) for colours in colourings]


def refine(data: GraphDataset, colours: np.ndarray) -> np.ndarray:
    """Give nodes one new colour if they agree in their own and their neighbours' colours."""
    refined = np.zeros(data.num_nodes, np.int64)
    for degree in np.unique(data.degrees):
        nodes = np.flatnonzero(data.degrees == degree)
        neighbours = data.indices[data.indptr[nodes, None] + np.arange(degree)]
        rows = np.column_stack([colours[nodes], np.sort(colours[neighbours])])
        refined[nodes] = refined.max() + 1 + np.unique(rows, axis=0, return_inverse=True)[1]
    return refined


# DGK: Yanardag and Vishwanathan, "Deep Graph Kernels", KDD 2015.
#
# The WL kernel gives every colour the same weight. Here colours are words, and the colours of one
# graph at one iteration are a sentence. Word2vec's skip-gram learns a vector for each word, and the
# kernel is φ(G)·M·φ(G'): φ counts colours, and the diagonal M holds the vectors' squared lengths.
# The vectors are learned from all the graphs given, and from no target.
#
# Departures: only the WL variant, with a diagonal M. A word's context is its whole sentence, so
# that the order of the nodes does not matter. Skip-gram is our own, with 16 columns, and takes its
# steps in batches. The kernel is scaled to ones on its diagonal, as our WL kernel is.

_NEGATIVES, _BATCH, _RATE = 5, 1024, 0.2


def dgk_kernel(
    data: GraphDataset,
    labels: np.ndarray,
    iterations: int = 2,
    width: int = 16,
    passes: int = 5,
    seed: int = 0,
) -> np.ndarray:
    """Compare every two graphs, from 0 to 1. `labels` holds a whole number for each node."""
    require_few_graphs(data)
    counts = colour_counts(data, labels, iterations)
    vectors = skip_gram(sparse.block_diag(counts, "csr"), width, passes, seed)
    return cosine(sparse.hstack(counts) * np.linalg.norm(vectors, axis=1))


def skip_gram(counts: sparse.csr_array, width: int, passes: int, seed: int) -> np.ndarray:
    """Learn a vector for each column of (sentences, words), by negative sampling."""
    rng, lengths = np.random.default_rng(seed), counts.sum(1).astype(int)
    text = np.repeat(counts.indices, counts.data.astype(int))
    starts, stops = (np.repeat(x, lengths) for x in (lengths.cumsum() - lengths, lengths.cumsum()))
    noise = counts.sum(0) ** 0.75
    words, contexts = rng.normal(0, 1 / width, (2, counts.shape[1], width))
    truth = np.arange(1 + _NEGATIVES) == 0
    for _ in range(passes):
        negatives = rng.choice(len(noise), (len(text), _NEGATIVES), p=noise / noise.sum())
        others = np.column_stack([text[rng.integers(starts, stops)], negatives])
        for places in np.array_split(rng.permutation(len(text)), len(text) // _BATCH + 1):
            word, context = words[text[places], None], contexts[others[places]]
            step = _RATE * (truth[:, None] - expit(context @ word.mT))
            _move(words, text[places], step.mT @ context)
            _move(contexts, others[places], step * word)
    return words


def _move(table: np.ndarray, rows: np.ndarray, steps: np.ndarray) -> None:
    """Move each row by the mean of its steps, so that a common word does not overshoot."""
    met, which, times = np.unique(rows.ravel(), return_inverse=True, return_counts=True)
    means = sparse.coo_array((1 / times[which], (which, np.arange(rows.size))))
    table[met] += means @ steps.reshape(rows.size, -1)


# AWE: Ivanov and Burnaev, "Anonymous Walk Embeddings", ICML 2018.
#
# Rename the nodes of a random walk by their first visit: a→b→c→a becomes 0 1 2 0, as does every
# walk round a triangle. A graph's embedding is how often each such anonymous walk occurs in it.
# Node labels are never read. The walks are sampled, so even two copies of a graph differ a little.
#
# Departures: only the feature-based embedding, not the one learned as in doc2vec. The embeddings
# are scaled to unit norm before the Gaussian kernel. A walk from a node with no edge stays there.

MOST_STEPS = 14  # an anonymous walk is kept as the digits of one 64-bit number


def awe_kernel(
    data: GraphDataset, steps: int = 6, samples: int = 4000, gamma: float = 1.0, seed: int = 0
) -> np.ndarray:
    """Compare every two graphs by exp(−γ·distance²), from `samples` walks in each."""
    require_few_graphs(data)
    squared_distances = 2 - 2 * cosine(walk_frequencies(data, steps, samples, seed))
    return np.exp(-gamma * squared_distances)


def walk_frequencies(data: GraphDataset, steps: int, samples: int, seed: int) -> sparse.csr_array:
    """Return each graph's share of each anonymous walk that was met, in dictionary order."""
    if not (1 <= steps <= MOST_STEPS and samples >= 1):
        raise LabError(f"awe takes 1 or more samples of 1 to {MOST_STEPS} steps.")
    rng, digits, words = np.random.default_rng(seed), (steps + 1) ** np.arange(steps + 1)[::-1], []
    for start, size in zip(data.graph_ptr, data.sizes, strict=False):
        walks = np.tile(start + rng.integers(size, size=samples), (steps + 1, 1))
        moving = np.flatnonzero(data.degrees[walks[0]])
        for step in range(steps):
            here = walks[step, moving]
            choice = (rng.random(len(here)) * data.degrees[here]).astype(int)
            walks[step + 1, moving] = data.indices[data.indptr[here] + choice]
        words.append(digits @ anonymous(walks))
    return tally(np.arange(len(data)).repeat(samples), np.concatenate(words)) / samples


def anonymous(walks: np.ndarray) -> np.ndarray:
    """Rename each node of a column's walk by how many nodes were met before its first visit."""
    names = np.zeros_like(walks)
    for step in range(1, len(walks)):
        earlier = np.where(walks[:step] == walks[step], names[:step], -1).max(0)
        names[step] = np.where(earlier >= 0, earlier, names[:step].max(0) + 1)
    return names
