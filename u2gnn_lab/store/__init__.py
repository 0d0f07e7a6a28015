"""The run folder: its format and its lock. Nothing here trains."""
