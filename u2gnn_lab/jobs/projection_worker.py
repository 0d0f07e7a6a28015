"""Computes t-SNE and UMAP maps, one at a time, for as long as the server that started it lives.

It stays because UMAP compiles for over a minute in each new process.
"""

from __future__ import annotations

import json
import os
import sys
import traceback
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock, Timeout

from u2gnn_lab.errors import LabError
from u2gnn_lab.jobs.process import parent_gone
from u2gnn_lab.jobs.projection import LOCK, Status, read_status, write


class _Abandoned(Exception):
    pass


class Worker:
    def __init__(self, folder: Path) -> None:
        self.folder, self.gone = folder, parent_gone()

    def serve(self) -> None:
        for path in self.folder.glob("*.request"):
            if (status := read_status(path)) and not status.error:
                self.tell(path, error="The projection worker stopped before it finished this map.")
        while self.folder.exists() and not self.gone.wait(0.1):
            waiting = [path for path in self.folder.glob("*.request") if not read_status(path)]
            if waiting:  # the newest is the one that somebody is looking at
                self.answer(max(waiting, key=lambda path: path.stat().st_mtime_ns))

    def answer(self, path: Path) -> None:
        def progress(share: float, stage: str) -> None:
            if self.gone.is_set():
                raise _Abandoned
            self.tell(path, share, stage)

        self.tell(path, stage="Reading the embeddings")
        try:
            import torch

            from u2gnn_lab.explain.projection import Recipe, compute, save, saved
            from u2gnn_lab.run import Run

            torch.set_num_threads(1)  # OpenMP's threads wait on each other when cores are shared
            asked = json.loads(path.read_bytes())
            if Path(asked["run"]).exists():
                run = Run(Path(asked["run"]))
                recipe = Recipe(**asked["recipe"]).settled(run)
                if not saved(run, recipe):
                    save(compute(run, recipe, progress))
            path.unlink()
        except _Abandoned:
            pass  # it waits for the next worker
        except (LabError, OSError) as error:
            return self.tell(path, error=str(error))
        except Exception as error:
            traceback.print_exc()
            log = self.folder / "worker.log"
            return self.tell(path, error=f"The map failed ({type(error).__name__}). See {log}.")
        return path.with_suffix(".status").unlink()

    def tell(self, path: Path, share: float = 0, stage: str = "", error: str = "") -> None:
        write(path.with_suffix(".status"), asdict(Status(share, stage, error, os.getpid())))


if __name__ == "__main__":
    queue = Path(sys.argv[1])
    try:
        with FileLock(queue / LOCK).acquire(timeout=1):
            Worker(queue).serve()
    except Timeout:
        pass  # another worker serves this folder
