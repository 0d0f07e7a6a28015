"""The rows of the contract. Each checks public names against another route to the result."""

from dataclasses import dataclass

import numpy as np

ROWS = []

# The traits that many rows are refused for, and the cause that the message must name.
NO_TARGETS = {"unlabelled": "no classes|without classes|no targets"}
NO_ATTENTION = {"own-model": "not a U2GNN"}
NO_CLASSES = NO_TARGETS | {"numbers": "numbers|do(es)? not suit|no classes"}
NO_NODE_PREDICTION = {"links": "predicts pairs of nodes"}
WHOLE_GRAPHS = {"nodes": "whole graphs", "links": "whole graphs"}


@dataclass(frozen=True)
class Row:
    check: object
    names: list
    refused: dict  # by a kind's trait: a pattern of the message. The first that applies counts
    takes: str  # "run": every kind. "data": each kind with new data. "nothing": it is tried once

    def refusal(self, kind):
        return next((cause for trait, cause in self.refused.items() if kind.has(trait)), None)


def row(names, refused=None, takes="run"):
    """Add a check of these names. In "Run: predict trust", the first word is their owner."""

    def add(check):
        listed = []
        for group in names.split(";"):
            owner, _, members = group.rpartition(":")
            listed += [f"{owner.strip() or 'lab'}.{member}" for member in members.split()]
        ROWS.append(Row(check, listed, refused or {}, takes))
        return check

    return add


def close(actual, expected, tolerance=2e-4):
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    assert actual.size and not np.isnan(actual).all()
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def numbers(predictor, kind, graphs, **arguments):
    """Predict probabilities for classes, and otherwise the numbers or the scores of links."""
    method = predictor.predict_proba if kind.has("classes") else predictor.predict
    return method(graphs, **arguments)


def stored_numbers(table, kind):
    """Pick the same from a table of predictions, flat in each row."""
    pattern = r"p\(" if kind.has("classes") else "^score$" if kind.has("links") else "predicted$"
    return table.filter(regex=pattern).to_numpy(float)


def flat(values):
    return np.reshape(values, (len(values), -1))
