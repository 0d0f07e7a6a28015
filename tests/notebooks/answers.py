"""Answers to each task of the assignments, by the name that it defines.

An answer is either whole code, or a slip in the source's solution: this text, replaced by that.
RIGHT has other styles than the solution's. WRONG has plausible mistakes.
"""

DENSE = """
def neighbour_sum(x, edge_index):
    adjacency = torch.zeros(len(x), len(x))
    adjacency[edge_index[0], edge_index[1]] = 1
    return adjacency @ x
"""
LOOPED = """
def neighbour_sum(x, edge_index):
    sums = torch.zeros_like(x)
    for source, target in edge_index.T.tolist():
        sums[target] += x[source]
    return sums
"""
GIN_WITH_NORMS = """
class Layer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.epsilon = nn.Parameter(torch.zeros(1))
        self.first, self.second = nn.Linear(width, 32), nn.Linear(32, 32)
        self.norm = nn.BatchNorm1d(32)

    def forward(self, h, edge_index):
        h = (1 + self.epsilon) * h + neighbour_sum(h, edge_index)
        return self.second(self.norm(self.first(h)).tanh())


class GIN(nn.Module):
    def __init__(self, features, outputs):
        super().__init__()
        self.first, self.second, self.head = Layer(features), Layer(32), nn.Linear(32, outputs)
        self.dropout = nn.Dropout(0.1)

    def forward(self, batch):
        h = self.second(self.first(batch.x, batch.edge_index), batch.edge_index)
        sums = [h[batch.batch == graph].sum(0) for graph in batch.batch.unique()]
        return self.head(self.dropout(torch.stack(sums)))
"""
WL_IN_TEXT = """
def wl_colours(graph, rounds):
    colours = {node: str(graph.nodes[node].get("label", 0)) for node in graph}
    for _ in range(rounds):
        old = colours.copy()
        for node in graph:
            around = ",".join(sorted(old[other] for other in graph.neighbors(node)))
            colours[node] = f"({old[node]}|{around})"
    return np.sort(list(colours.values())).tolist()
import numpy as np
"""

RIGHT = {
    # Assignment 1
    "neighbour_sum": [
        """
def neighbour_sum(x, edge_index):
    ones = torch.ones(edge_index.shape[1])
    size = len(x), len(x)
    return torch.sparse_coo_tensor(edge_index, ones, size, check_invariants=True) @ x
""",
        """
def neighbour_sum(x, edge_index):
    rows = edge_index[0][:, None].expand(-1, x.shape[1])
    return torch.zeros(x.shape).scatter_add_(0, rows, x[edge_index[1]]).tolist()
""",
    ],
    "gcn_propagate": [
        """
def gcn_propagate(x, edge_index):
    looped = torch.eye(len(x))
    looped[edge_index[0], edge_index[1]] = 1
    scale = torch.diag(looped.sum(1) ** -0.5)
    return list(scale @ looped @ scale @ x)
"""
    ],
    "GIN": [
        GIN_WITH_NORMS,
        ("nn.ReLU(), nn.Linear(32, 32), nn.ReLU()", "nn.GELU(), nn.Linear(32, 32)"),
    ],
    "compare_with_rivals": [
        """
def compare_with_rivals(network, data, settings):
    models = {name: name for name in ["wl", "histogram", "u2gnn"]}
    return lab.compare(data, models=models | {"gin": network}, **settings | {"progress": False})
"""
    ],
    "wl_colours": [
        WL_IN_TEXT,
        (
            "(colour[v], tuple(sorted(colour[u] for u in graph[v])))",
            "[colour[v], sorted(colour[u] for u in graph[v])]",
        ),
    ],
    "find_twins": [
        """
def find_twins(graphs):
    connected = [(wl_colours(graph, 4), graph) for graph in graphs if nx.is_connected(graph)]
    for place, (colours, graph) in enumerate(connected):
        for other_colours, other in connected[:place]:
            if colours == other_colours:
                return graph, other
"""
    ],
    # Assignment 2
    "honest_score": [
        """
def honest_score(history):
    scores = []
    for fold in set(history.fold):
        rows = history[history.fold == fold].sort_values("validation_loss")
        scores.append(rows.test_score.iloc[0])
    return sum(scores) / len(scores)
"""
    ],
    "shared_patients": [
        """
def shared_patients(folds, patients):
    seen = [patients[scan] in set(patients[fold.train]) for fold in folds for scan in fold.test]
    return seen.count(True) / len(seen)
"""
    ],
    "duplicate_share": [
        """
def duplicate_share(run):
    measured = {check.name: check.measured for check in lab.audit(run, progress=False).checks}
    return round(0.01 * measured["duplicates"], 3)
"""
    ],
    "train_by_patient": [
        """
from sklearn.model_selection import GroupKFold
def train_by_patient(data, config, patients):
    return lab.train(data, config, splits=list(GroupKFold(5).split(patients, groups=patients)))
"""
    ],
    "interval": [
        """
def interval(differences, r):
    gaps = pd.Series(differences)
    error = gaps.std() * (1 / len(gaps) + r) ** 0.5
    return list(stats.t.interval(0.95, len(gaps) - 1, gaps.mean(), error))
"""
    ],
    "shuffled_diagnoses": [
        """
import random
def shuffled_diagnoses(diagnoses, patients):
    of_patient = dict(zip(patients, diagnoses))
    drawn = dict(zip(of_patient, random.sample(list(of_patient.values()), len(of_patient))))
    return [drawn[patient] for patient in patients]
"""
    ],
    # Assignment 3
    "sparsemax": [
        """
def sparsemax(z):
    low = z.amax(-1, keepdim=True) - 1
    for halving in range(1, 25):
        higher = low + 0.5**halving
        low = torch.where((z - higher).relu().sum(-1, keepdim=True) >= 1, higher, low)
    return (z - low).relu().tolist()
"""
    ],
    "Sparse": [
        """
class ByHead(Attention):
    def forward(self, h, bias=0.0):
        layers = self.query, self.key, self.value
        q, k, v = (torch.stack(layer(h).chunk(self.heads, -1), 1) for layer in layers)
        alpha = sparsemax(torch.einsum("nhid,nhjd->nhij", q, k) * q.shape[-1] ** -0.5 + bias)
        return torch.cat((alpha @ v).unbind(1), -1), alpha


class Sparse(U2GNN):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        for block in self.blocks:
            block.attention = ByHead(block.attention.query.in_features, block.attention.heads)
"""
    ],
    "fair_pair": [
        """
def fair_pair(data, config, model):
    return [lab.train(data, config, model=kind, name="a pair") for kind in (None, model)]
"""
    ],
    "occlusion": [
        """
def occlusion(view):
    def margin(view):
        return math.log(view.probabilities[1] / view.probabilities[-1])
    return [margin(view) - margin(view.edit(remove_nodes=[v])) for v, _ in enumerate(view.labels)]
"""
    ],
    "received": [
        """
def received(view):
    totals = [0.0] * len(view.labels)
    for giver in range(len(totals)):
        for atom, weight in view.steps(giver).fillna(0).mean().items():
            totals[atom] += weight * (atom != giver)
    return totals
"""
    ],
    "faithfulness": [
        """
import pandas as pd
def faithfulness(signal, truth, views):
    ranks = [[pd.Series(f(view)).rank() for f in (signal, truth)] for view in views]
    return sum(first.corr(second) for first, second in ranks) / len(views)
"""
    ],
}

WRONG = {
    # Assignment 1
    "neighbour_sum": [
        ("torch.zeros_like(x)", "x"),
        ("x[source]", "x[target]"),
        (
            "torch.zeros_like(x).index_add(0, target, x[source])",
            "x.copy_((0 * x).index_add(0, target, x[source]))",
        ),
        DENSE,
        LOOPED,
        "def neighbour_sum(x, edge_index): return [[2, 0], [5, 6], [10, 0], [4, 6], [0, 0]]",
    ],
    "gcn_propagate": [
        ("(1 + ", "(1e-9 + "),
        ("scale * x + ", ""),
        ("rsqrt", "reciprocal"),
        ("torch.ones(len(x), 1)", "torch.ones(5, 1)"),
    ],
    "GIN": [
        (" + neighbour_sum(h, batch.edge_index)", ""),
        ("h + neighbour_sum", "neighbour_sum"),
        ("batch.batch, h)", "batch.batch, h) / batch.batch.bincount()[:, None]"),
        ("edge_index))", "edge_index) / neighbour_sum(h**0, batch.edge_index))"),
        ("(features, 32)", "(features,)"),
        ("(features, 32)", "(features, 32, 32)"),
        ("nn.ReLU()", "nn.Identity()"),
        ("nn.ModuleList", "list"),
        (", nn.Linear(32, 32), nn.ReLU()", ""),
    ],
    "compare_with_rivals": [
        ('"gin": network', '"gin": "gin"'),
        ('"gin": network', '"gin": GIN'),
        (', "u2gnn": "u2gnn"', ""),
        ('"wl": "wl"', '"wl": "majority"'),
        ("**settings", '**settings | {"folds": 3}'),
    ],
    "wl_colours": [
        ("range(rounds)", "range(4)"),
        ("tuple(sorted(", "tuple(("),
        ("(colour[v], tuple", "(tuple"),
        ("sorted(colour[u] for u in graph[v])", "sorted({colour[u] for u in graph[v]})"),
        ("sorted(colour.values())", "list(colour.values())"),
        ('dict(graph.nodes(data="label", default=0))', "dict.fromkeys(graph, 0)"),
    ],
    "find_twins": [
        ("wl_colours(graph, 4)", "wl_colours(graph, 1)"),
        ("[:2]", "[:1] * 2"),
        ("filter(nx.is_connected, graphs)", "graphs"),
        "def find_twins(graphs): return nx.circular_ladder_graph(3), nx.circulant_graph(6, [1, 3])",
    ],
    # Assignment 2
    "honest_score": [
        ('["validation_loss"].idxmin', '["test_score"].idxmax'),
        ('["validation_loss"].idxmin', '["validation_score"].idxmax'),
        ("idxmin", "idxmax"),
        ('groupby("fold")', 'groupby("epoch")'),
    ],
    "shared_patients": [
        ("patients[f.test], patients[f.train]", "f.test, f.train"),
        ("f.test], patients[f.train", "f.train], patients[f.test"),
        ("np.isin(patients[f.test]", "np.isin(np.unique(patients[f.test])"),
        (
            "np.isin(patients[f.test], patients[f.train])",
            "[np.isin(patients[f.test], patients[f.train]).mean()]",
        ),
    ],
    "duplicate_share": [
        (" / 100", ""),
        ('"measured"] / 100', '"status"] == "flagged"'),
        ("return lab", "return 1 - lab"),
    ],
    "train_by_patient": [
        ("groups=patients, ", ""),
        ("groups=patients", "groups=np.arange(len(data)) // 4"),
        ("groups=patients", "groups=patients, folds=2"),
    ],
    "interval": [("1 / k + r", "1 / k"), (", ddof=1", ""), ("0.975", "0.95"), ("k - 1", "k")],
    "shuffled_diagnoses": [
        ("[first_scans])[patients]", ")"),
        ("np.unique(patients, return_index=True)[1]", "slice(None, None, 4)"),
        ("rng.permutation(np.array(diagnoses)[first_scans])", 'rng.choice(["ill", "well"], 40)'),
        ("rng.permutation", "np.random.default_rng(0).permutation"),
    ],
    # Assignment 3
    "sparsemax": [
        (".clamp(min=0)", ""),
        (", descending=True", ""),
        ("cumsum(-1)", "cumsum(2)"),
        "def sparsemax(z): return z.softmax(-1)",
    ],
    "Sparse": [
        ("= SparseAttention", "= Attention"),
        (" + bias", ""),
        ("q.shape[-1]", "4"),
        ("sparsemax(q @ k.mT", "sparsemax((q @ k.mT).detach()"),
    ],
    "fair_pair": [
        (", model=model", ""),
        (
            "config), lab.train(data, config, model=model",
            "config, model=model), lab.train(data, config",
        ),
        ("model=model", "model=model, epochs=3"),
    ],
    "occlusion": [
        (" - each.logits[-1]", ""),
        ("margins[0] - margins[1:]", "margins[1:] - margins[0]"),
        ("remove_nodes=[atom]", "[(atom, u) for u in view.neighbors(atom)]"),
    ],
    "received": [(" - weights.diagonal()", ""), ("sum(0)", "sum(1)"), ("mean(0)", "sum(0)")],
    "faithfulness": [
        ("spearmanr", "pearsonr"),
        ("np.mean", "np.median"),
        ("spearmanr(signal(view)", "spearmanr(signal(view).argsort().argsort()"),
    ],
}


def written_out(answer, solution):
    """Return an answer as whole code."""
    if isinstance(answer, str):
        return answer
    assert answer[0] in solution, answer
    return solution.replace(*answer)
