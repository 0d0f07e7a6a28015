"""Objectives, and one loop that serves them all."""
