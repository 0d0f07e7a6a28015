"""Attention, node contributions and projections, as arrays and data frames."""
