"""`train` and `resume`."""

from __future__ import annotations

import argparse
import json
import textwrap
from dataclasses import asdict

import u2gnn_lab as lab
from u2gnn_lab.app.cli import options
from u2gnn_lab.app.cli.datasets import add_data_arguments, load_data


def register(commands: argparse._SubParsersAction) -> None:
    about = "Train U2GNN, and score it beside simple baselines."
    train = options.add_command(commands, "train", about, _train)
    add_data_arguments(train)
    options.add_splits_argument(train)
    train.add_argument("--init", metavar="RUN", help="start from this run's encoder")
    train.add_argument("--name", help="what the dashboard calls this run")
    train.add_argument("--path", metavar="FOLDER", help="keep the run here, not in the runs folder")
    options.add_config_arguments(train)

    about = "Continue a run that was stopped or interrupted."
    resume = options.add_command(commands, "resume", about, _resume)
    resume.add_argument("run", metavar="RUN", help="a run's folder or id")
    resume.add_argument("--device", help="continue on another device")

    for parser in train, resume:
        options.add_model_argument(parser)
        options.add_output_arguments(parser)


def _train(args: argparse.Namespace) -> None:
    config, data = options.read_config(args), load_data(args)
    given = {name: getattr(args, name) for name in ("model", "init", "splits", "name", "path")}
    _report(lab.train(data, options.suited_to(data, config), **given), args)


def _resume(args: argparse.Namespace) -> None:
    device = lab.Config(device=args.device).device
    _report(lab.load_run(args.run, model=args.model).resume(device=device), args)


def _report(run: lab.Run, args: argparse.Namespace) -> None:
    print(_as_json(run) if args.json else _as_text(run))
    if run.state == "finished":
        options.write_outputs(args, lambda: lab.figures.scores(run), run.scores)


def _as_json(run: lab.Run) -> str:
    finished = run.state == "finished"
    scores = run.scores if finished else {}
    first = next(iter(scores.values()), None)
    fields = "std", "seed_std", "folds", "metric", "protocol"
    summary = {
        "score": first and first.mean,
        **{name: getattr(first, name, None) for name in fields},
        "train_seconds": run.train_seconds,
        "run": str(run.path),
        "state": run.state,
        "trainer": run.trainer,
        "best": run.best if finished else None,
        "reads": run.input_sentence,
        "scores": {name: asdict(s) | {"mean": s.mean, "std": s.std} for name, s in scores.items()},
        "notices": run.notices,
    }
    return json.dumps(json.loads(json.dumps(summary), parse_constant=lambda nan: None))


def _as_text(run: lab.Run) -> str:
    """Lead with the score to report and its baselines. `--json` has every score."""
    from u2gnn_lab.app import review

    parts = [f"{run.name}: {run.state} after {run.train_seconds:.1f} s"]
    verdict = review.verdict(run) if run.state == "finished" else None
    if verdict and run.score:
        lead = "Score, which may be inflated" if run.scores.warnings else "Score to report"
        parts.append(
            f"{lead}: {run.score.brief} {review.measure(run.score)}\n"
            + _wrapped(review.how_tested(run))
        )
        parts += [str(review.main_scores(run)), _wrapped(verdict.summary)]
        if run.task.target.columns > 1:
            parts.append(str(run.target_scores))
        if run.has_forest:
            command = f"u2gnn-lab predict {run.path.name} FILE --by {run.best}"
            parts.append(f"{_wrapped(run.recommendation)}\nTo use it: {command}")
    parts.append(f"{_wrapped(run.input_sentence)}\nSaved in {run.path}")
    return "\n\n".join(parts)


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 100)
