"""Equations 1 to 8 with plain loops over Python floats. It shares no code with the model."""

import math


def dot(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True))


def add(a, b):
    return [x + y for x, y in zip(a, b, strict=True)]


def times(matrix, vector):
    return [dot(row, vector) for row in matrix]


def layer_norm(x, gain, bias):
    mean = sum(x) / len(x)
    deviation = math.sqrt(sum((value - mean) ** 2 for value in x) / len(x) + 1e-5)
    return [(x[j] - mean) / deviation * gain[j] + bias[j] for j in range(len(x))]


def coordinates(i, t, d):  # eq. 8
    p = []
    for j in range(math.ceil(d / 2)):
        period = 10000 ** (2 * j / d)
        p.append(math.sin(i / period) + math.sin(t / period))
        p.append(math.cos(i / period) + math.cos(t / period))
    return p[:d]


def encode_node(w, h, steps, with_coordinates):
    """The encoding of the sequence h's first token, and the weights at each step."""
    d, history = len(h[0]), []
    for t in range(1, steps + 1):
        a = [add(x, coordinates(i, t, d)) if with_coordinates else x for i, x in enumerate(h, 1)]
        q, k, v = ([times(w[f"attention.{m}.weight"], x) for x in a] for m in MATRICES)
        alpha, new = [], []
        for i in range(len(h)):
            odds = [math.exp(dot(q[i], key) / math.sqrt(d)) for key in k]
            alpha.append([one / sum(odds) for one in odds])  # eq. 6
            attended = [dot(alpha[i], [value[j] for value in v]) for j in range(d)]  # eq. 5
            x = add(h[i], attended)
            x = layer_norm(x, w["attention_norm.weight"], w["attention_norm.bias"])  # eq. 3
            inner = add(times(w["transition.expand.weight"], x), w["transition.expand.bias"])
            outer = times(w["transition.reduce.weight"], [max(0.0, one) for one in inner])
            x = add(x, add(outer, w["transition.reduce.bias"]))  # eq. 4
            x = layer_norm(x, w["transition_norm.weight"], w["transition_norm.bias"])  # eq. 2
            new.append(x)
        h = new
        history.append(alpha)
    return h[0], history


def class_scores(weight, bias, encodings):
    embedding = [sum(column) for column in zip(*encodings, strict=True)]  # eq. 1
    return add(times(weight, embedding), bias)


def table_loss(h, node, rivals, table):  # eq. 7
    candidates = [node] + [rival for rival in rivals if rival != node]
    odds = [math.exp(dot(table[one], h)) for one in candidates]
    return -math.log(odds[0] / sum(odds))


MATRICES = "query", "key", "value"
