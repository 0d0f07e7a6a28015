"""The networks beside U2GNN, with a file for each family."""
