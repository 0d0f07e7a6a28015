"""The roles that a column can play, and the names it is known by. Light enough for `--help`."""

import re

COLUMN_ROLES = {
    "graph": "the id of a graph or molecule",
    "source": "the node at one end of an edge",
    "target": "the node at the other end",
    "node": "the id of a node",
    "node_label": "a node's category, such as its element",
    "edge_label": "an edge's category, such as its bond type",
    "weight": "an edge's weight",
    "link": "1 for a pair that is linked, and 0 for one that is not",
    "class": "the class of a graph, or the number to predict",
    "group": "a name shared by graphs that belong in one fold",
    "split": "which of train, validation and test a graph, node or edge is in",
    "smiles": "a molecule as SMILES",
}

# Best first. Case, spaces and punctuation do not count.
USUAL_NAMES = {
    "graph": ("graph", "graph_id"),
    "source": ("source", "source_id", "src", "src_id", "from"),
    "target": ("target", "target_id", "dst", "dst_id", "to"),
    "node": ("node", "node_id", "id"),
    "node_label": ("node_label", "label", "node_labels", "labels"),
    "edge_label": ("edge_label", "label", "edge_type", "bond_type", "bond", "relation", "type"),
    "weight": ("weight", "edge_weight", "weights", "edge_weights"),
    "link": ("link", "is_link", "linked", "edge", "is_edge", "exists", "interaction"),
    "class": ("class", "graph_label", "label", "labels", "glabel", "y"),
    "group": ("group",),
    "split": ("split",),
    "smiles": ("smiles", "canonical_smiles", "isomeric_smiles"),
}

# Numbers under these names identify a row. Cytoscape, D3, igraph and NetworkX write them.
ID_NAMES = ("id", "name", "index", "key", "num", "suid", "shared_name", "selected", "n_id", "e_id")

# How a column of an edge table says whether a pair is linked. In a signed graph, -1 is a link too.
YES = {"1", "1.0", "1,0", "true", "yes", "y", "positive", "pos"}
NO = {"0", "0.0", "0,0", "false", "no", "n"}
NO_OR_NEGATIVE = NO | {"-1", "-1.0", "negative", "neg"}
LINK_WORDS = re.compile(
    r"(?i)(is|has)?[ _]?(y|edge|class|target|weight|value|score|rating|outcome|truth)s?"
    r"|(?!.*type).*(label|link|interact|exist|bind|connect|activ|positive|click).*"
)

SPLIT_NAMES = (("train", "training"), ("val", "valid", "validation", "dev"), ("test", "testing"))
SPLIT_WORDS = {word for words in SPLIT_NAMES for word in words}
