"""Graphs: the in-memory form, file readers, the catalogue and node features."""
