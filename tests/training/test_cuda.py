"""Run by `make gpu`. These need torch with CUDA, but no network, DGL, GraKeL or Streamlit."""

import numpy as np
import pytest
import torch

import u2gnn_lab as lab
from tests.samples import random_graphs
from tests.training.plain import SETTINGS, assert_steps_match, make_trainer
from u2gnn_lab.engine.layout import Buckets

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU"),
    pytest.mark.filterwarnings("ignore::u2gnn_lab.LabWarning"),
]


@pytest.mark.parametrize("name", SETTINGS)
def test_losses_and_gradients_equal_the_plain_models(name, float64):
    assert_steps_match(make_trainer(SETTINGS[name], device="cuda"), Buckets())


@pytest.mark.parametrize("name", SETTINGS)
def test_replayed_steps_learn_what_the_cpu_learns(name, float64):
    gpu, cpu = (make_trainer(SETTINGS[name] | {"clip": 1}, device=d) for d in ("cuda", "cpu"))
    for epoch in range(1, 5):
        np.testing.assert_allclose(gpu.run_epoch(epoch), cpu.run_epoch(epoch), rtol=1e-5)
    torch.testing.assert_close(gpu.state(), cpu.state(), check_device=False, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("preset", ["paper", "plus"])
@pytest.mark.parametrize("mode", ["supervised", "unsupervised"])
def test_auto_trains_on_the_gpu_and_the_run_is_read_on_the_cpu(mode, preset):
    data = random_graphs(40)
    run = lab.train(data, mode=mode, preset=preset, epochs=3, folds=4, progress=False)
    assert run.config.device == "cuda"
    np.testing.assert_allclose(run.embed(data), run.graph_embeddings("encoder"), atol=1e-3)
