import zipfile

import numpy as np
import pytest

from u2gnn_lab.data.catalogue import find_entry
from u2gnn_lab.data.load import load_dataset


@pytest.fixture(scope="session")
def mutag():
    if not find_entry("MUTAG").available:
        pytest.skip("GraKeL, which carries MUTAG, is absent")
    return load_dataset("MUTAG")


@pytest.fixture
def write(tmp_path):
    """Write {name: text} as a folder, or as a zip if the name ends so."""

    def write(files, name="set"):
        path = tmp_path / name
        if name.endswith(".zip"):
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
                for file, text in files.items():
                    zipped.writestr(file, text)
            return path
        for file, text in files.items():
            (path / file).parent.mkdir(parents=True, exist_ok=True)
            (path / file).write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def content():
    """Everything that makes two datasets the same, in a form that compares well."""

    def content(data, ids=True):
        values = {
            key: None if (value := getattr(data, key)) is None else np.asarray(value).tolist()
            for key in ("graph_ptr", "indptr", "indices", "node_labels", "attributes", "y")
        }
        values |= {"label_names": data.label_names, "classes": data.classes}
        if ids:
            values["attribute_names"] = data.attribute_names
            values["graph_ids"] = list(map(str, data.graph_ids))
            values["node_ids"] = [list(map(str, data.node_names(g))) for g in range(len(data))]
        return values

    return content
