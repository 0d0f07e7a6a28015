"""Folds, metrics, the choice of epoch, the linear probe and simple baselines."""
