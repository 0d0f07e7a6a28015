"""Make the zip that students get. It is a project folder, and pip can also install it as it is."""

import zipfile
from pathlib import Path

import nbformat

from notebooks.teaching.assignments import FOLDER, SOURCES, student_copy

ROOT = FOLDER.parents[1]
NAME = "u2gnn-lab"
# Only these are copied, so that no file that a lecturer adds beside them is handed out by accident.
PATTERNS = [
    "README.md",
    "CHANGELOG.md",
    "CITATION.cff",
    "Makefile",
    "constraints.txt",
    "environment.yml",
    "install.py",
    "pyproject.toml",
    "u2gnn_lab/**/*",
    "dashboard/**/*",
    "data/**/*",
    "docs/*.md",
    "docs/images/*",
    "notebooks/.lab/*",
    "notebooks/[0-9][0-9]_*.ipynb",
]
NEVER_COPIED = {"__pycache__", ".ipynb_checkpoints", ".DS_Store"}
LECTURERS_PART = "\n## For lecturers\n"


def write_bundle(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / f"{NAME}.zip"
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as bundle:
        for pattern in PATTERNS:
            for path in sorted(ROOT.glob(pattern)):
                relative = path.relative_to(ROOT)
                if path.is_file() and NEVER_COPIED.isdisjoint(relative.parts):
                    bundle.write(path, f"{NAME}/{relative.as_posix()}")

        readme = (ROOT / "notebooks" / "README.md").read_text("utf-8")
        texts = {"README.md": readme.partition(LECTURERS_PART)[0]}
        for source in SOURCES.values():
            texts[f"assignments/{source.name}"] = nbformat.writes(student_copy(source))
        for name, text in texts.items():
            entry = zipfile.ZipInfo.from_file(ROOT / "README.md", strict_timestamps=False)
            entry.filename = f"{NAME}/notebooks/{name}"  # with a plain file's permissions
            bundle.writestr(entry, text, zipfile.ZIP_DEFLATED)
    return target
