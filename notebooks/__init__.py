"""The course: its lessons, its assignments, and the tools that keep and teach them."""
