"""A dataset as one safetensors file: the form kept in run folders and in the cache."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.files import load_arrays, save_arrays


def save_dataset(data: GraphDataset, path: Path) -> None:
    arrays, text = {}, {}
    for field in fields(data):
        value = getattr(data, field.name)
        if isinstance(value, np.ndarray) and value.dtype != object:
            arrays[field.name] = np.ascontiguousarray(value)
        else:
            text[field.name] = value.tolist() if isinstance(value, np.ndarray) else value
    # As an array, because ids can outgrow the format's limit on header size.
    arrays["json"] = np.frombuffer(json.dumps(text).encode(), np.uint8)
    save_arrays(path, arrays)


def open_dataset(path: Path) -> GraphDataset:
    values: dict[str, Any] = load_arrays(path)
    for name, value in json.loads(values.pop("json").tobytes()).items():
        if isinstance(value, list):
            value = np.array(value, object) if name == "node_ids" else tuple(value)
        values[name] = value
    return GraphDataset(**values)
