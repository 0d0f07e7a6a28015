import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch

from u2gnn_lab import devices
from u2gnn_lab.devices import claim_device
from u2gnn_lab.experiments.sweep import sweep


def test_each_gpu_has_one_job_at_a_time(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for name, fake in {
        "is_available": lambda: True,
        "device_count": lambda: 2,
        "get_device_properties": lambda gpu: SimpleNamespace(uuid=f"card{gpu}"),
        "device": nullcontext,
        "empty_cache": lambda: None,
    }.items():
        monkeypatch.setattr(torch.cuda, name, fake)
    monkeypatch.setattr(devices, "gpu_problem", lambda number: "")
    both, holders = threading.Barrier(2, timeout=60), []

    def job(_):
        with claim_device("auto") as device:
            holders.append(device)
            both.wait()  # passes only while the two cards work side by side
            time.sleep(0.1)
            sharing = holders.count(device)
            holders.remove(device)
        return device, sharing

    with ThreadPoolExecutor(6) as pool:
        assert Counter(pool.map(job, range(6))) == {("cuda:0", 1): 3, ("cuda:1", 1): 3}


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
def test_two_processes_take_turns_on_a_real_gpu(molecules, quick):
    found = sweep(molecules, grid={"steps": [1, 2]}, **quick | {"device": "cuda:0", "workers": 2})
    assert [(record.error, record.device) for record in found.records] == [("", "cuda:0")] * 2
