"""The run folder: its format, its lock, and the steps that fill it."""
