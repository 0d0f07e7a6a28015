"""Run on a real GPU by `make gpu`. They need no network, DGL, GraKeL or Streamlit."""

import numpy as np
import pytest
import torch

import u2gnn_lab as lab
from tests.notices import may_warn, warns
from tests.samples import random_graphs
from tests.training.cases import PLAIN_ONLY, SETTINGS, fast, make_setup, plain, trajectory

TRAINERS = {"fast": lambda plan, device: [fast(plan, device=device)], "autograd": plain}
ON_AUTOGRAD = "paper", "block dropout", "table", "masked", "numbers", *PLAIN_ONLY
SMALL = {
    "preset": "paper",
    "epochs": 2,
    "folds": 2,
    "hidden": 8,
    "batch_size": 16,
    "progress": False,
}


@pytest.mark.parametrize(
    ("trainer", "name"),
    [("fast", name) for name in SETTINGS] + [("autograd", name) for name in ON_AUTOGRAD],
)
def test_it_learns_what_the_plain_model_learns_on_the_cpu(gpu, trainer, name, float64):
    plan = make_setup({"batch_size": 8} | (SETTINGS | PLAIN_ONLY)[name])
    found = trajectory(TRAINERS[trainer](plan, gpu), epochs=2)
    torch.testing.assert_close(found, trajectory(plain(plan), epochs=2), rtol=1e-6, atol=1e-7)


@warns("disagree in their targets")
@may_warn("no rows for new graphs")
@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize("mode", ["supervised", "unsupervised"])
def test_a_run_takes_the_gpu_stops_resumes_and_is_read_on_the_cpu(gpu, mode, trainer, tmp_path):
    def stop(row):
        raise KeyboardInterrupt

    data, settings = random_graphs(16), SMALL | {"mode": mode, "trainer": trainer}
    with pytest.raises(KeyboardInterrupt):
        lab.train(data, path=tmp_path / "run", callback=stop, **settings)
    run, on_cpu = lab.load_run(tmp_path / "run"), lab.train(data, device="cpu", **settings)
    run.resume(progress=False)
    assert (run.config.device, run.trainer) == ("cuda", trainer)
    np.testing.assert_allclose(run.history(), on_cpu.history(), rtol=1e-3)
    np.testing.assert_allclose(run.embed(data), on_cpu.embed(data), atol=2e-2)


def test_a_sweep_holds_the_gpu_for_each_trial(gpu, tmp_path):
    settings = SMALL | {"device": gpu, "workers": 0, "cache": tmp_path}
    found = lab.sweep(random_graphs(16), grid={"steps": [1, 2]}, **settings)
    assert [(record.error, record.device) for record in found.records] == [("", gpu)] * 2
