"""What a lecturer keeps: the assignments' sources, and the tools to hand out and mark them."""
