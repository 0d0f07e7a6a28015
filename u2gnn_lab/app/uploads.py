"""What users bring to the dashboard: datasets, files of splits, and runs as zip files."""

import hashlib
import json
import secrets
import shutil
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np
from safetensors import SafetensorError

from u2gnn_lab._util.files import atomic, home, load_arrays, retry_on_windows, runs_folder
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.readers.text import extract, files_in
from u2gnn_lab.data.storage import save_dataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.runs import migrate
from u2gnn_lab.runs.folder import RunFolder, new_run_path
from u2gnn_lab.runs.manage import describe_run
from u2gnn_lab.runs.run import Run
from u2gnn_lab.tasks import Task


@dataclass(frozen=True)
class Upload:
    path: Path
    name: str
    file: str  # what the user called it
    options: dict[str, Any]  # the arguments with which `load_dataset` read it

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def title(self) -> str:
        return f"{self.name} · {self.id.replace('-', ' ')}"

    @property
    def original(self) -> Path | None:
        """The file, or the folder of files, as it came. Release 0.1 did not keep it."""
        return next((self.path / "original").glob("*"), None)

    def open(self) -> GraphDataset:
        try:
            return migrate.dataset(self.path / "data.safetensors")
        except (OSError, SafetensorError) as error:
            raise LabError(f"The copy of {self.file} is damaged. Upload it again.") from error

    def delete(self) -> None:
        """Delete the upload. Runs and experiments keep their own copies of its graphs."""
        retry_on_windows(lambda: shutil.rmtree(self.path))


def keep_upload(data: GraphDataset, original: Path, options: dict[str, Any]) -> Upload:
    path = home() / "uploads" / f"upload-{secrets.token_hex(3)}"
    (path / "original").mkdir(parents=True)
    file = original.name
    if original.is_dir():
        shutil.copytree(original, path / "original" / file)
    else:
        shutil.copyfile(original, path / "original" / file)
    save_dataset(data, path / "data.safetensors")
    with atomic(path / "upload.json") as scratch:  # its presence means that the upload is whole
        scratch.write_text(json.dumps({"name": data.name, "file": file, "options": options}))
    return Upload(path, data.name, file, options)


def list_uploads() -> list[Upload]:
    uploads = []
    for record in home().glob("uploads/*/upload.json"):
        with suppress(OSError, ValueError, TypeError):
            uploads.append(Upload(record.parent, **json.loads(record.read_bytes())))
    return sorted(uploads, key=lambda upload: upload.title)


def find_upload(upload_id: str | None) -> Upload | None:
    return next((upload for upload in list_uploads() if upload.id == upload_id), None)


def keep_splits(content: bytes, name: str) -> str:
    """Keep an uploaded file of splits, so that a link can name it. Returns its id."""
    suffix = ".gz" if name.lower().endswith(".gz") else ".json"
    path = home() / "uploads" / "splits" / f"{hashlib.sha256(content).hexdigest()[:12]}{suffix}"
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic(path) as scratch:
        scratch.write_bytes(content)
    return path.name


def find_splits(splits_id: str | None) -> Path | None:
    return next((path for path in home().glob("uploads/splits/*") if path.name == splits_id), None)


_LOCAL = ("lock", "stop")  # meaningful only to processes on this machine


def export_run(path: Path, target: Path | BinaryIO) -> None:
    """Write the run to a zip. An unfinished one can be resumed wherever it is imported."""
    if RunFolder(path).locked:
        raise LabError("This run is being trained. Stop it, or wait for it, and then export it.")
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        for file in files_in(path):
            if file.name not in _LOCAL:
                zipped.write(file, path.name / file.relative_to(path))


def import_run(archive: Path) -> Path:
    """Unpack an exported run into the runs folder, under a fresh id. Nothing in it is executed."""
    runs_folder().mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=runs_folder()) as scratch:
        inside = Path(scratch, "run")
        inside.mkdir()
        path = extract(archive, inside)
        if not (path / "run.json").is_file():
            raise LabError(f"{archive.name} is not an exported run: it holds no run.json.")
        for name in _LOCAL:
            (path / name).unlink(missing_ok=True)
        try:
            run = _checked(path)
        except LabError as error:
            raise LabError(str(error).replace(str(path), archive.name)) from error
        return path.rename(new_run_path(str(run.dataset_name)))


def _checked(path: Path) -> Run:
    """Open every file now, so that a broken run is refused and never listed."""
    damage = describe_run(path).damage
    if damage:
        raise LabError(damage)
    run = Run(path)
    for file in files_in(path):
        with run.folder.reading(file.relative_to(path).as_posix()):
            if file.suffix == ".json" and file.name != "status.json":  # which a run can do without
                json.loads(file.read_bytes())
            elif file.suffix == ".safetensors":
                load_arrays(file)
    data = run.data
    with run.folder.reading("data.safetensors"):  # compiled code trusts these positions
        for offsets, total in (data.graph_ptr, data.num_nodes), (data.indptr, len(data.indices)):
            if offsets[0] != 0 or offsets[-1] != total or (np.diff(offsets) < 0).any():
                raise ValueError("its offsets do not add up")
        owners = np.repeat(data.graph_of_node, data.degrees)
        if (data.indices < 0).any() or (data.graph_of_node[data.indices] != owners).any():
            raise ValueError("an edge leaves its graph")
    with run.folder.reading("folds.json"):
        for fold in run.splits.folds:
            np.arange(len(Task.of(data).level)).take(np.r_[fold.known, fold.test])
    return run
