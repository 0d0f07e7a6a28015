"""A dataset as one safetensors file: the form kept in run folders and in the cache."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from u2gnn_lab.data.catalogue import find_entry
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.targets import UNNAMED
from u2gnn_lab.files import Damaged, load_arrays, save_arrays

_SPARSE = ("data", "indices", "indptr")


def save_dataset(data: GraphDataset, path: Path) -> None:
    arrays: dict[str, np.ndarray] = {}
    text = {}
    for field in fields(data):
        value = getattr(data, field.name)
        if sparse.issparse(value):
            arrays |= {f"sparse.{part}": getattr(value, part) for part in _SPARSE}
            arrays["sparse.shape"] = np.array(value.shape)
        elif isinstance(value, np.ndarray) and value.dtype != object:
            arrays[field.name] = value
        else:
            text[field.name] = value.tolist() if isinstance(value, np.ndarray) else value
    # As an array, because ids can outgrow the format's limit on header size.
    arrays["json"] = np.frombuffer(json.dumps(text).encode(), np.uint8)
    save_arrays(path, arrays)


def open_dataset(path: Path) -> GraphDataset:
    values: dict[str, Any] = load_arrays(path)
    try:
        for name, value in json.loads(values.pop("json").tobytes()).items():
            if isinstance(value, list):
                value = np.array(value, object) if name == "node_ids" else tuple(value)
            values[name] = value
        if "sparse.shape" in values:
            arrays = tuple(values.pop(f"sparse.{part}") for part in _SPARSE)
            matrix = sparse.csr_array(arrays, shape=tuple(values.pop("sparse.shape")))
            matrix.check_format()  # compiled code trusts its positions
            values["sparse_attributes"] = matrix
        values["skipped"] = tuple(map(tuple, values.get("skipped", ())))
        if "level" not in values and values["classes"]:  # format 1
            values["target_names"] = UNNAMED
            if entry := find_entry(values["catalogue_name"] or ""):
                values["class_titles"] = entry.titles_for(values["classes"])
        return GraphDataset(**values)
    except (KeyError, ValueError, TypeError) as error:
        raise Damaged(f"it does not hold a dataset ({error})") from error
