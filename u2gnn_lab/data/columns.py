"""The roles that a column can play, and the names it is known by. Light enough for `--help`."""

COLUMN_ROLES = {
    "graph": "the id of a graph or molecule",
    "source": "the node at one end of an edge",
    "target": "the node at the other end",
    "node": "the id of a node",
    "node_label": "a node's category, such as its element",
    "class": "the class of a graph",
    "group": "a name shared by graphs that belong in one fold",
    "smiles": "a molecule as SMILES",
}

# Best first. Case, spaces and punctuation do not count.
USUAL_NAMES = {
    "graph": ("graph", "graph_id"),
    "source": ("source", "source_id", "src", "src_id", "from"),
    "target": ("target", "target_id", "dst", "dst_id", "to"),
    "node": ("node", "node_id", "id"),
    "node_label": ("node_label", "label", "node_labels", "labels"),
    "class": ("class", "graph_label", "label", "labels", "glabel", "y"),
    "group": ("group",),
    "smiles": ("smiles", "canonical_smiles", "isomeric_smiles"),
}
