"""`dashboard`, and `demo`, which prepares runs for it."""

import argparse
import sys

import u2gnn_lab as lab
from u2gnn_lab._util.files import bundled
from u2gnn_lab.app.cli.options import add_command
from u2gnn_lab.config import Config
from u2gnn_lab.errors import LabError, warn


def register(commands: argparse._SubParsersAction) -> None:
    about = "Open the dashboard in a browser."
    parser = add_command(commands, "dashboard", about, _dashboard)
    parser.add_argument(
        "--port", type=int, metavar="N", help="default: 8501, or the next one that is free"
    )
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        metavar="ADDRESS",
        help="default: this machine only. There is no login, so prefer an SSH tunnel",
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        metavar="FILE.py:NAME",
        help="a model of your own to train, compare and open; repeatable. No other code is loaded",
    )

    about = "Prepare four runs and their maps, so that nothing keeps a lecture waiting."
    demo = add_command(commands, "demo", about, _demo)
    demo.add_argument("--epochs", type=int, metavar="N", help="train less, to be done sooner")
    demo.add_argument("--device", metavar="NAME", help="auto, cpu, cuda or cuda:N")
    demo.add_argument("--no-umap", action="store_true", help="skip UMAP, the slowest part")


def _dashboard(args: argparse.Namespace) -> None:
    arguments = ["run", str(bundled("dashboard") / "app.py"), f"--server.address={args.host}"]
    arguments.append("--browser.gatherUsageStats=false")
    if args.no_browser:
        arguments.append("--server.headless=true")
    if not args.host.strip():
        raise LabError("--host needs an address, such as 127.0.0.1.")
    if args.port is not None:
        if not 0 < args.port < 65536:
            raise LabError(f"--port must be from 1 to 65535; got {args.port}.")
        arguments.append(f"--server.port={args.port}")
    if args.host not in ("127.0.0.1", "::1", "localhost"):
        port = args.port or 8501
        warn(
            f"The dashboard has no login. Anyone who can reach {args.host} can read, train and "
            "delete your runs. An SSH tunnel is safer: leave --host out, and on your own "
            f"computer run: ssh -N -L {port}:127.0.0.1:{port} USER@THIS-MACHINE"
        )
    from streamlit.web.cli import main

    from u2gnn_lab.app.jobs import models

    models.offer(args.model)  # Streamlit runs the pages in this very process
    for name in models.offered():
        models.load(name)  # so that a mistake in the file shows here, and now

    main(arguments, prog_name="streamlit", standalone_mode=False)


# Name, dataset, settings. None needs a download. The last is the one that the dashboard opens.
RUNS = [
    ("Demo: a motif three hops long", "MOTIF-3HOP", Config()),
    ("Demo: MUTAG without classes", "MUTAG", Config(preset="paper", mode="unsupervised")),
    ("Demo: MUTAG, the default model", "MUTAG", Config()),
    ("Demo: MUTAG, the paper's model", "MUTAG", Config(preset="paper")),
]


def _demo(args: argparse.Namespace) -> None:
    """Prepare the runs. Keep what an earlier call finished, and continue what it began."""
    changes = Config(epochs=args.epochs, device=args.device).to_dict()
    from u2gnn_lab.runs.manage import list_runs

    earlier = [lab.Run(listing.path) for listing in list_runs() if not listing.damage]
    for name, dataset, settings in RUNS:
        config = settings.replace(**changes)
        run = next((r for r in earlier if (r.name, r.chosen) == (name, config)), None)
        run = run.resume() if run else lab.train(dataset, config, name=name)
        for method in ["tsne"] if args.no_umap else ["tsne", "umap"]:
            for level in run.task.level.maps:
                print(f"{name}: {method} map of the {level}", file=sys.stderr)
                lab.explain.project(run, method, level=level)
        print(f"{name}: {run.score}", flush=True)
    print("Ready. Open them with: u2gnn-lab dashboard")
