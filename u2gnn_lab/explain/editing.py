"""A copy of a graph with some edges or nodes removed, or some labels changed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from u2gnn_lab.data import chemistry
from u2gnn_lab.data.dataset import GraphDataset, Name
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.layout import adjacency

Edges = Sequence[tuple[int, int]]


def with_label_names(graph: GraphDataset, first: Sequence[str]) -> GraphDataset:
    """Put a run's labels before a new graph's, so that it has their colours and can take any."""
    if graph.node_labels is None:
        return graph
    names = tuple(dict.fromkeys([*first, *graph.label_names]))
    codes = np.array([names.index(name) for name in graph.label_names])
    return replace(graph, label_names=names, node_labels=codes[graph.node_labels])


def edited(
    graph: GraphDataset, edges: Edges, nodes: Sequence[int], labels: Mapping[int, Name]
) -> tuple[GraphDataset, np.ndarray]:
    """Return the new graph, whose nodes keep their ids, and the old position of each node."""
    names, links = graph.node_names(0), adjacency(graph)
    for u, v in edges:
        if not links[u, v]:
            raise LabError(f"There is no edge between the nodes {names[u]!r} and {names[v]!r}.")
    kept = np.setdiff1d(np.arange(graph.num_nodes), np.array(nodes, int))
    if not len(kept):
        raise LabError("That would remove every node. A graph needs at least one.")

    codes = None if graph.node_labels is None else graph.node_labels.copy()
    for node, label in labels.items():
        if codes is None or str(label) not in graph.label_names:
            known = ", ".join(graph.label_names[:12]) or "none"
            raise LabError(f"{label!r} is not a node label of {graph.name}. It has: {known}.")
        codes[node] = graph.label_names.index(str(label))
    after = replace(graph, node_labels=codes).without_edges(edges).piece(kept)
    if graph.smiles_atoms is None:
        return after, kept

    cut = [*edges, *((node, other) for node in nodes for other in links[[node]].indices)]
    smiles, places = _edit_molecule(graph, cut, kept, labels)
    positions: Any = graph.drawing_positions(0)  # the atoms stay where they were drawn
    return _describe_again(replace(after, positions=positions[kept]), smiles, places), kept


def _edit_molecule(
    graph: GraphDataset, cut: Edges, kept: np.ndarray, labels: Mapping[int, Name]
) -> tuple[str, np.ndarray]:
    """Make the edits in RDKit. Return the SMILES, and each kept node's place among its atoms."""
    chem = chemistry.import_rdkit().Chem
    molecule = chem.RWMol(chem.MolFromSmiles(graph.smiles[0]))
    chem.Kekulize(molecule, clearAromaticFlags=True)  # an opened ring needs definite double bonds
    heavy = [atom for atom in molecule.GetAtoms() if atom.GetAtomicNum() != 1]
    atoms = [heavy[place] for place in np.asarray(graph.smiles_atoms)]  # one for each node
    numbers, elements = [atom.GetIdx() for atom in atoms], [atom.GetSymbol() for atom in atoms]
    codes = graph.node_labels
    if codes is not None and [graph.label_names[code] for code in codes] != elements:
        raise LabError("These atoms are not labelled by element, so they cannot be edited.")
    replaced = [node for node in kept if labels.get(node, elements[node]) != elements[node]]
    removed = np.setdiff1d(np.arange(len(atoms)), kept)

    molecule.BeginBatchEdit()  # so that the atoms keep their numbers
    for u, v in cut:
        _fill_with_hydrogen(atoms[u])
        _fill_with_hydrogen(atoms[v])
        molecule.RemoveBond(numbers[u], numbers[v])
    for node in removed:
        molecule.RemoveAtom(numbers[node])
    for node in [*removed, *replaced]:
        for neighbor in atoms[node].GetNeighbors():
            if neighbor.GetAtomicNum() == 1:  # RDKit keeps deuterium as an atom
                molecule.RemoveAtom(neighbor.GetIdx())
    for node in replaced:
        molecule.ReplaceAtom(numbers[node], chem.Atom(labels[node]))
        molecule.GetAtomWithIdx(numbers[node]).SetProp("node", str(graph.node_names(0)[node]))
    molecule.CommitBatchEdit()
    molecule.UpdatePropertyCache(strict=False)
    for atom in molecule.GetAtoms():
        if atom.HasProp("node") and atom.HasValenceViolation():
            bonds = sum(bond.GetBondTypeAsDouble() for bond in atom.GetBonds())
            raise LabError(
                f"That is no molecule: node {atom.GetProp('node')} has {bonds:.0f} bonds, counting "
                f"a double one twice, and {atom.GetSymbol()} cannot have so many."
            )
    chem.SanitizeMol(molecule, catchErrors=True)  # reading the SMILES back reports any fault
    smiles, places = chemistry.written(molecule)
    return smiles, places[np.array(numbers)[kept].argsort().argsort()]


def _fill_with_hydrogen(atom: Any) -> None:
    """Let hydrogen take the place of a lost bond. A nitro group or N-oxide loses its charges."""
    oxides = [n for n in atom.GetNeighbors() if (n.GetSymbol(), n.GetFormalCharge()) == ("O", -1)]
    changed = [atom]
    if oxides and atom.GetFormalCharge() == 1:
        changed.append(oxides[0])
        atom.SetFormalCharge(0)
        oxides[0].SetFormalCharge(0)
    for member in changed:
        member.SetNoImplicit(False)
        member.SetNumExplicitHs(0)
        member.SetChiralTag(type(member.GetChiralTag()).CHI_UNSPECIFIED)


def _describe_again(graph: GraphDataset, smiles: str, places: np.ndarray) -> GraphDataset:
    """Give the atoms and bonds the features that they would have if `smiles` had been typed."""
    typed = chemistry.molecules([smiles], scaffolds=False)
    if typed.problems[0]:
        raise LabError(f"The edits give {smiles}, which {typed.problems[0]}.")
    by_atom = dict(zip(chemistry.ATOM_FEATURES, typed.atom_features[places].T, strict=True))
    atom_attributes = {k: x for k, x in by_atom.items() if k not in graph.graph_attribute_names}
    ends = places.argsort()[typed.bonds]
    bonds = np.zeros(len(graph.indices), int)  # each entry's row among the typed bonds
    for sources, targets in ends.T, ends.T[::-1]:
        bonds[graph.edge_entries(sources, targets)] = np.arange(len(ends))
    by_bond = dict(zip(chemistry.BOND_FEATURES, typed.bond_features[bonds].T, strict=True))
    if graph.edge_labels is not None:
        kinds = tuple(dict.fromkeys([*graph.edge_label_names, *typed.bond_types]))
        codes = np.array([kinds.index(kind) for kind in typed.bond_types[bonds]], int)
        graph = replace(graph, edge_labels=codes, edge_label_names=kinds)
    return replace(
        graph,
        smiles=(smiles,),
        smiles_atoms=places,
        atom_features=_updated(graph.atom_features, graph.atom_feature_names, by_atom),
        attributes=_updated(graph.attributes, graph.attribute_names, atom_attributes),
        edge_attributes=_updated(graph.edge_attributes, graph.edge_attribute_names, by_bond),
    )


def _updated(table: Any, names: Sequence[str], columns: Mapping[str, np.ndarray]) -> Any:
    """Copy a table, with new values in those of its columns that are given."""
    if table is None:
        return None
    updated = [columns.get(name, old) for name, old in zip(names, table.T, strict=True)]
    return np.column_stack(updated).astype(table.dtype)
