"""Fair experiments: compare models, audit a score, and search settings."""
