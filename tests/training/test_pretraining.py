"""Learning without labels, and putting it to use."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from scipy import sparse
from torch import nn

import u2gnn_lab as lab
from tests.notices import may_warn, warns
from tests.samples import random_graphs

QUICK = {"folds": 2, "epochs": 3, "progress": False}
GRAPHS = random_graphs(40, largest=20)
DATA = GRAPHS.with_labels(GRAPHS.sizes + np.random.default_rng(0).normal(size=40))


@pytest.fixture(scope="module")
def papers():
    """Three communities of 100 nodes. A node's own few words say little about its community."""
    random, y = np.random.default_rng(0), np.arange(300) // 100
    graph = nx.planted_partition_graph(3, 100, 0.06, 0.002, seed=0)
    own = random.random((300, 6)) < 0.3
    words = np.where(own, 200 * y[:, None] + random.integers(200, size=(300, 6)), 0)
    words += ~own * random.integers(600, size=(300, 6))
    x = sparse.csr_array((np.ones(1800, "f"), (np.arange(300).repeat(6), words.ravel())))
    data = lab.GraphDataset.from_edges([300], list(graph.edges))
    names = tuple(map(str, range(x.shape[1])))
    return replace(data, sparse_attributes=x, sparse_attribute_names=names).with_labels(y)


@pytest.fixture(scope="module")
def pre():
    with pytest.warns(lab.LabWarning, match="disagree in their targets"):
        return lab.train(DATA, mode="unsupervised", **QUICK)


def encoder(run):
    weights = run.model().network.state_dict()
    return {name: x for name, x in weights.items() if name.startswith("blocks")}


def test_two_views_teach_what_the_untrained_encoder_lacks(papers):
    run = lab.train(papers, mode="unsupervised", objective="views", progress=False)
    assert run.score.mean > run.scores["untrained"].mean + 5
    assert "Training helped" in run.scores["untrained"].protocol


def test_the_default_on_sparse_features_starts_well_and_improves(papers):
    run = lab.train(papers, mode="unsupervised", progress=False)
    assert run.config.objective == "correlation"
    assert run.score.mean > run.scores["untrained"].mean > 90


def test_the_masked_objective_does_not_collapse_on_sparse_features(papers):
    run = lab.train(papers, mode="unsupervised", objective="masked", **QUICK | {"epochs": 10})
    assert run.history()["train_loss"].min() > np.log(6)  # of naming six words perfectly


@warns("disagree in their targets")
def test_kinds_of_neighbourhood_are_learned_and_carry_over_to_new_graphs():
    run = lab.train(DATA, mode="unsupervised", **QUICK | {"epochs": 20})
    losses = run.history()["train_loss"]
    assert run.config.objective == "context" and losses.iloc[-1] < 0.5 * losses.iloc[0]
    backwards = DATA.subset(range(39, -1, -1))
    np.testing.assert_allclose(run.embed(backwards)[::-1], run.graph_embeddings(), atol=1e-3)


@warns("disagree in their targets")
def test_a_frozen_encoder_stays_and_a_free_one_starts_from_it(pre):
    frozen = lab.train(DATA, init=pre, freeze=True, label_share=0.5, **QUICK)
    torch.testing.assert_close(encoder(frozen), encoder(pre))
    assert len(frozen.splits.folds[0].train) < 12
    tuned = lab.train(DATA, init=pre, learning_rate=1e-5, **QUICK)
    torch.testing.assert_close(encoder(tuned), encoder(pre), atol=1e-3, rtol=0)
    assert not torch.equal(*(next(iter(encoder(one).values())) for one in (tuned, pre)))


@warns("disagree in their targets")
def test_labels_that_either_set_lacks_keep_their_places(pre):
    other = replace(DATA, label_names=("1", "2", "3", "new"))
    run = lab.train(other, init=pre, freeze=True, **QUICK)
    ours, theirs = (one.model().network.project.weight for one in (run, pre))
    torch.testing.assert_close(ours[:, :3], theirs[:, 1:4])


@warns("disagree in their targets")
def test_an_init_that_would_mislead_is_refused(pre):
    with pytest.raises(lab.LabError, match="may have seen the labels of test graphs"):
        lab.train(DATA, init=lab.train(DATA, **QUICK), **QUICK)
    with pytest.raises(lab.LabError, match="has hops=3"):
        lab.train(DATA, init=pre, hops=2)
    with pytest.raises(lab.LabError, match="another kind of graph"):
        lab.train(random_graphs(labels=0), init=pre, **QUICK)


@warns("disagree in their targets")
def test_the_label_curve_is_what_train_gives(pre):
    curve = lab.label_curve(DATA, init=pre, shares=[1, 0.5], workers=0, **QUICK)
    table = curve.table()
    assert table.loc[0.5].index.tolist() == ["scratch", "frozen", "fine-tuned", "forest"]
    tuned = lab.train(DATA, init=pre, label_share=0.5, **QUICK)
    expected = [tuned.score.mean, tuned.scores["forest"].mean]
    assert table.loc[0.5, "mean"].iloc[2:].tolist() == pytest.approx(expected, rel=1e-4)
    assert curve.labels[0] < curve.labels[1] and len(curve.figure().data) == 8
    assert repr(lab.LabelCurve.from_json(curve.to_json())) == repr(curve)


class Centre(lab.parts.Objective):
    def __init__(self, width):
        super().__init__()
        self.centre = nn.Parameter(torch.zeros(width))

    def forward(self, model, batch):
        return (model(batch.thinned(0.2, 0.2)) - self.centre).square().mean()


@warns("disagree in their targets")
@may_warn("predicts one")
def test_an_objectives_parameters_train_and_resume(tmp_path):
    def stop(row):
        if row["epoch"] == 2:
            raise KeyboardInterrupt

    settings = QUICK | {"mode": "unsupervised", "loss": Centre}
    whole = lab.train(DATA, **settings).loss_weights()["centre"]
    assert np.abs(whole).max() > 1e-3
    with pytest.raises(KeyboardInterrupt):
        lab.train(DATA, path=tmp_path, callback=stop, **settings)
    resumed = lab.load_run(tmp_path, loss=Centre).resume(progress=False)
    np.testing.assert_array_equal(resumed.loss_weights()["centre"], whole)


def test_objectives_share_a_table_with_the_untrained_encoder():
    rows = ["untrained", "context", "masked", Centre]
    found = lab.compare(DATA, models=rows, mode="unsupervised", budget=1, workers=0, **QUICK)
    assert len({score.mean for score in found.scores.values()}) == 4


def test_guesses_help_where_labels_are_few(papers):
    settings = {"label_share": 0.05, "folds": 2, "epochs": 40, "progress": False}
    default, plain = (lab.train(papers, self_training=x, **settings) for x in (None, False))
    assert default.variant == "few labels" and default.score.mean > plain.score.mean + 3


ANY_NOTICE = pytest.mark.filterwarnings("ignore::u2gnn_lab.errors.LabWarning")


@ANY_NOTICE
def test_stages_that_share_a_split_may_follow_each_other():
    other = random_graphs(30, seed=5, largest=30)
    pretrained = lab.train(other.subset(np.flatnonzero(other.sizes > 9)), **QUICK)
    split = {"train": range(24), "validation": range(24, 32), "test": range(32, 40)}
    head = lab.train(DATA, init=pretrained, freeze=True, splits=split, **QUICK)
    tuned = lab.train(DATA, init=head, splits=split, **QUICK)
    for init, data in (tuned, DATA), (tuned, other):  # each was seen, the second two stages before
        with pytest.raises(lab.LabError, match="may have seen the labels"):
            lab.train(data, init=init, **QUICK)


@ANY_NOTICE
def test_molecules_that_differ_in_their_bonds_are_not_the_same():
    aromatic, saturated = (
        lab.load_dataset([ring + "C" * n for n in range(12)], columns={"group": None}).with_labels(
            np.linspace(0, 1, 12)
        )
        for ring in ("c1ccccc1", "C1CCCCC1")
    )
    split = [(range(8), range(8, 12))]
    pretrained = lab.train(aromatic, splits=[(range(4, 12), range(4))], **QUICK)
    assert lab.train(saturated, init=pretrained, splits=split, **QUICK).state == "finished"
    with pytest.raises(lab.LabError, match="may have seen the labels"):
        lab.train(aromatic.subset([11, *range(11)]), init=pretrained, splits=split, **QUICK)


@ANY_NOTICE
def test_a_fine_tuned_run_repeats_from_its_own_start_and_not_from_a_model_file(pre, tmp_path):
    tuned = lab.train(DATA, init=pre, **QUICK)
    again = lab.train(DATA, init=tuned.path / "init.safetensors", **QUICK)
    assert again.history().equals(tuned.history())
    tuned.save_model(tmp_path / "model")
    for init in tmp_path / "model", lab.load_model(tmp_path / "model"):
        with pytest.raises(lab.LabError, match="not a model file"):
            lab.train(DATA, init=init, **QUICK)
