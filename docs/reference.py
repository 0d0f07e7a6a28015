"""Write docs/configuration.md and docs/interface.md from the code: `make docs`."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import u2gnn_lab as lab
from u2gnn_lab.app.cli import build_parser
from u2gnn_lab.config import FULL_VARIANTS, OPTIONS, PAPER_UNSUPERVISED, Option, flag
from u2gnn_lab.model import u2gnn
from u2gnn_lab.tasks.levels import WHOLE_GRAPH_NODES

FOLDER = Path(__file__).parent
NOTE = "<!-- `make docs` writes this page from the code. -->"

CONFIGURATION = """\
Every setting is a field of `lab.Config`, a keyword of `lab.train`, a flag of `u2gnn-lab train`
(`batch_size` is `--batch-size`) and a control on the dashboard's Train page.

A field that you leave unset takes its value from the preset, the mode and the dataset. One that
you set always wins. A run stores the resolved values in `run.config`.

```python
import u2gnn_lab as lab

config = lab.Config(preset="plus", hops=2)
print(config.resolve("MUTAG").width)
```

`paper` is the model as published. [`plus`](method.md#plus) extends it, and the default,
[`full`](method.md#full), extends `plus`. An empty cell agrees with the one on its left."""

VARIANTS = """\
`full` changes these to [suit the data](method.md#full), and the last applies above {:,} nodes.
It also takes smaller batches on few graphs, and fewer epochs on very many."""

INTERFACE = """\
What is listed here is public, and a program that uses it keeps working in later releases.
Everything else in the package may change. `help(name)` gives the full text. Wherever `**settings`
appears beside `config`, it takes the [fields of `Config`](configuration.md)."""

READING_FLAGS = [
    flag(name)
    for name in (
        "column",
        "attributes",
        "targets",
        "skip_invalid",
        "directed",
        "bipartite",
        "missing",
        "keep_bounds",
    )
]
COMMANDS = f"""\
`u2gnn-lab COMMAND --help` lists a command's flags. Progress and warnings go to standard error, and
with `--json` standard output is one object. Bad input exits with 2, and Ctrl-C with 130.
The flags for reading are `{"`, `".join(READING_FLAGS)}`."""

FIELDS = {  # the public attributes that are plain data
    "GraphDataset": "name graph_ids graph_ptr indptr indices node_labels label_names attributes "
    "attribute_names y classes groups motif credit notes level target_names target_candidates "
    "edge_labels edge_label_names edge_attributes edge_attribute_names sparse_attributes smiles "
    "own_splits",
    "Run": "path name config",
    "Batch": "x edge_index edge_attr batch num_graphs sequences y",
    "Batches": "features outputs",
    "Score": "label folds metric protocol kind repeats",
    "Audit": "score checks advice",
    "Comparison": "entries",
    "Ranking": "comparisons",
    "Sweep": "candidates",
    "Inspection": "graph fold names",
    "Projection": "xy trustworthiness notes",
    "Arithmetic": "nodes neighbors labels inputs query keys values weights",
}


def configuration() -> Iterator[str]:
    yield from ("# Configuration", NOTE, CONFIGURATION)
    header = "Setting", "`paper`", "`plus`", "`full`", "Allowed", "Meaning"
    yield "## Everyday settings"
    yield table(header, [_setting(*item) for item in OPTIONS.items() if item[1].everyday])
    rest = [item for item in OPTIONS.items() if not item[1].everyday]
    for group, options in groupby(rest, key=lambda item: item[1].group):
        yield from (f"## {group}", table(header, [_setting(*item) for item in options]))
    yield "## The paper's choices for the node table"
    size = lab.Config(preset="paper", mode="unsupervised").resolve().batch_size
    yield f"With the `table` objective, `batch_size` counts nodes and is {size}. These differ:"
    yield _sets("Dataset", PAPER_UNSUPERVISED)
    yield from ("## The variants of `full`", VARIANTS.format(WHOLE_GRAPH_NODES))
    yield _sets("Variant", {name: one for name, one in FULL_VARIANTS.items() if one})


def _sets(title: str, sets: dict[str, dict[str, Any]]) -> str:
    rows = [
        (name, ", ".join(f"`{key}={value}`" for key, value in values.items()))
        for name, values in sets.items()
    ]
    return table((title, "Settings"), rows)


def _setting(name: str, option: Option) -> tuple[str, ...]:
    values = tuple(
        getattr(lab.Config(preset=preset, mode=option.only or "supervised").resolve(), name)
        for preset in ("paper", "plus", "full")
    )
    only = f" {option.only.capitalize()} only." if option.only else ""
    differs = ["" if new == old else f"`{new}`" for old, new in pairwise(values)]
    return (
        f"`{name}` ({option.symbol})" if option.symbol else f"`{name}`",
        f"`{values[0]}`",
        *differs,
        re.sub(r"^(one of|a (whole )?number from) ", "", option.allowed),
        option.help + only,
    )


def interface() -> Iterator[str]:
    yield from ("# Interface reference", NOTE, INTERFACE)
    listed: set[str] = set()  # several classes share some methods, which are described once
    for module in lab, lab.explain, lab.figures, lab.export, lab.parts:
        things = {name: getattr(module, name) for name in sorted(module.__all__)}
        yield f"## `{module.__name__}`"
        yield _listing(things)
        for name, kind in things.items():
            if inspect.isclass(kind) and (members := _members(kind)):
                yield f"### `{name}`"
                if name in FIELDS:
                    yield f"Attributes: {', '.join(f'`{one}`' for one in FIELDS[name].split())}."
                lines = dict(zip(members, _listing(members).splitlines(), strict=True))
                repeated = [f"`{member}`" for member, line in lines.items() if line in listed]
                if repeated:
                    yield f"As above: {', '.join(repeated)}."
                if len(repeated) < len(lines):
                    yield "\n".join(line for line in lines.values() if line not in listed)
                listed.update(lines.values())
    yield from (f"## `{u2gnn.__name__}`", "The [equations](method.md), as plain PyTorch.")
    parts = vars(u2gnn).items()
    yield _listing({k: v for k, v in parts if getattr(v, "__module__", "") == u2gnn.__name__})
    yield from ("## Command line", COMMANDS, table(("Command", "Does", "Flags"), _commands()))


def _members(kind: type) -> dict[str, Any]:
    """A member with no docstring is not public."""
    ours = [base for base in reversed(kind.__mro__) if base.__module__.startswith("u2gnn_lab")]
    kinds = property, cached_property, classmethod, staticmethod
    return {
        name: getattr(kind, name)
        for base in ours
        for name, member in vars(base).items()
        if not name.startswith("_") and (isinstance(member, kinds) or inspect.isfunction(member))
        if inspect.getdoc(getattr(kind, name))
    }


def _listing(things: dict[str, Any]) -> str:
    return "\n".join(
        f"- `{name}{_parameters(thing)}`: " + (inspect.getdoc(thing) or "").split("\n")[0]
        for name, thing in things.items()
    )


def _parameters(thing: Any) -> str:
    if not (inspect.isfunction(thing) or inspect.ismethod(thing)):
        return ""
    bare = [
        one.replace(annotation=one.empty)
        for one in inspect.signature(thing).parameters.values()
        if one.name != "self"
    ]
    return re.sub(r"<.*?>", "…", str(inspect.Signature(bare)))


def _commands() -> list[tuple[str, str, str]]:
    settings, rows = set(map(flag, OPTIONS)), []
    commands: Any = build_parser()._actions[-1].choices
    for name, parser in commands.items():
        given = [str(one.metavar or one.dest) for one in parser._actions if not one.option_strings]
        spellings = (one.option_strings for one in parser._actions if one.option_strings)
        flags = [next(one for one in each if one.startswith("--")) for each in spellings]
        shown = [f"`{one}`" for one in flags if one != "--help"]
        if settings <= set(flags):
            shown = [one for one in shown if one.strip("`") not in settings] + ["any setting"]
        if set(READING_FLAGS) <= set(flags):
            shown = [one for one in shown if one.strip("`") not in READING_FLAGS] + ["reading"]
        rows.append((f"`{' '.join([name, *given])}`", parser.description, ", ".join(shown)))
    return rows


def table(header: tuple[str, ...], rows: list[Any]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(c.replace("|", "\\|") for c in row) + " |" for row in lines)


def render() -> dict[Path, str]:
    pages = configuration, interface
    return {FOLDER / f"{page.__name__}.md": "\n\n".join(page()) + "\n" for page in pages}


if __name__ == "__main__":
    for path, text in render().items():
        path.write_text(text, encoding="utf-8")
