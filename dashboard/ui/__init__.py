"""What the pages share. Interface only: the logic is in `u2gnn_lab`."""
