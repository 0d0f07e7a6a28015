"""Users' data that strains the feature vocabulary."""

import networkx as nx
import numpy as np
import pytest

from tests.notices import may_warn
from u2gnn_lab import GraphDataset, LabError, LabWarning, train
from u2gnn_lab.estimators import U2GNNEmbedder


@may_warn("predicts one")
def test_forty_thousand_labels_are_refused_with_an_option_that_works():
    pairs = np.arange(40_000).reshape(-1, 2)
    data = GraphDataset.from_edges([1000] * 40, pairs, [0, 1] * 20, node_labels=pairs.ravel())
    with pytest.raises(LabError, match="--max-labels 100"):
        train(data)
    run = train(data, preset="paper", max_labels=100, epochs=1, folds=2, hidden=8, progress=False)
    assert run.graph_embeddings().shape == (40, 101)


def test_a_degree_at_or_above_the_largest_seen_falls_in_the_top_bucket():
    model = U2GNNEmbedder(epochs=1, hidden=8).fit([nx.star_graph(n) for n in (2, 3, 5)]).model_
    model = model.networks
    stars = GraphDataset.from_networkx([nx.star_graph(n) for n in (5, 6, 500)])
    with pytest.warns(LabWarning, match="6, 500"):
        model.vocabulary.check(stars)
    hubs = model.vocabulary.encode(stars)[0][stars.graph_ptr[:-1], 0]
    assert [model.vocabulary.columns[column] for column in hubs] == ["degree 5+"] * 3
