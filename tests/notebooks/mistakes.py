"""Plausible wrong answers to every exercise, by the first name that its solution defines.

Each is the solution with one slip: this text, replaced by that.
"""

MISTAKES = {
    # Notebook 1
    "dullest": [("[:, None]", "[:, None] ** 2"), ("data.sizes[:, None]", "embeddings[:, :1]")],
    "means": [("data.sizes[:, None]", "data.sizes.mean()")],
    "distances": [("[1]", "[0]"), ("[1]", "[-1]")],
    # Notebook 2
    "better": [('lab.train(data, config, features="all")', "run")],
    "balanced_accuracy": [
        ('groupby(table["label"])', 'groupby(table["predicted"])'),
        ('.groupby(table["label"]).mean()', ""),
        ("100 * ", ""),
    ],
    "chance_of_seeing": [
        ("1 - (1 - 1 / degree) ** N", "min(1, N / degree)"),
        ("return 1 - ", "return "),
    ],
    # Notebook 3
    "attention_weights": [("dim=-1", "dim=-2"), (" / math.sqrt(h.shape[-1])", ""), ("Q.T", "Q")],
    "ATT": [("(h @ w.V.T)", "h"), ("w) @", "w).mT @")],
    "TRANS": [("torch.relu", ""), (" + w.b1", "")],
    "LNORM": [(", correction=0", ""), ("norm.weight * ", "")],
    "step": [("h + ATT", "h + p + ATT"), ("h + p", "h"), ("norm2", "norm1")],
    "coordinates": [("2 * (column // 2)", "column"), ("1.0, length + 1", "0.0, length")],
    "pool": [("owner, o)", "owner, o) / owner.bincount()[:, None]")],
    "sampled_softmax": [("-torch", "torch"), ("torch.cat([own[None], negatives])", "negatives")],
    "encoder_size": [("3 * d * d", "T * 3 * d * d"), (" + 2 * 2 * d", "")],
    "merged_ATT": [("counts.log()", "counts"), ("scores + counts.log()", "scores * counts")],
    "points": [(", (-1, 1)", ""), ("(1, -1)", "(1, -1), (1, 1), (-1, -1)")],
    # Notebook 4
    "most_self_centred": [("step == 1 and ", ""), (" and node == neighbor", ""), ("max", "min")],
    "scaled_entropy": [("len(alpha)", "len(alpha) + 1"), ("* np.log(", "* np.log2(")],
    "cuts": [("view.neighbors(a)", "[]")],
    # Notebook 5
    "share_of_first": [("m + 1", "m"), ("V + 1", "V"), ("np.log(m + 1) / np.log(V + 1)", "m / V")],
    "coin_score": [(".max(axis=1)", ""), ("max(axis=1).mean()", "mean(axis=0).max()")],
    "halves": [(">= len(shuffled_data) / 2", "% 2"), ("/ 2", "/ 4")],
    # Notebook 6
    "columns": [('"class": "rating"', '"class": None')],
    "rescued": [
        ('lab.train(data, preset="paper", **settings, features="degree")', "full"),
        ('"degree"', '"degree", hidden=32'),
    ],
    "grouped": [("// 10", "% 12"), (", groups=np.arange(120) // 10", "")],
    # Notebook 7
    "MaxPooled": [(".amax(0)", ".amax(0).relu()"), ("amax", "mean")],
    "focal": [
        ("batch.y", "outputs.argmax(1)"),
        (', reduction="none"', ""),
        (").mean()", ").sum()"),
    ],
    "scores": [('["cosine"].folds, scores["averaging"]', '["averaging"].folds, scores["cosine"]')],
    # Notebook 8
    "triangles": [("/ 2", "/ 6"), ("A @ A @ A", "A**3")],
    "my_pair": [("graph(9)", "graph(3)"), ("nx.cycle_graph(18)", "nx.path_graph(18)")],
    "my_encoding": [
        ("nx.number_connected_components", "nx.number_of_edges"),
        ("nx.number_connected_components(graph.subgraph(graph[v]))", "hash(min(graph[v])) % 7"),
    ],
    # Notebook 9
    "r2": [("y - y.mean()", "y - guess.mean()"), ("1 - ", "")],
    "memory_rmse": [("train[similarity", "np.arange(4)[similarity"), ("np.sqrt", "")],
    "gaps": [("similarity > 0.8", "similarity > 0"), ("gaps.argmax()", "gaps[0].argmax()")],
    # Notebook 10
    "by_chance": [("np.bincount(y, weights=degrees) / degrees.sum()", "np.bincount(y) / len(y)")],
    "A": [(", weight=None", ""), ("range(200)", "range(2)"), ("= 0, 1", "= 1, 0")],
    "reach": [("len(seen)", "len(seen) - 1"), ("seen |=", "seen =")],
    # Notebook 11
    "adamic_adar": [("degree[w]", "degree[u]"), ("np.log(", "np.log2("), (" & ", " | ")],
    "mrr": [(" + level / 2", ""), ("level / 2", "level"), ("non_edges >", "non_edges <")],
}
