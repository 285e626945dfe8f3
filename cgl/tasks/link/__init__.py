"""Predicting which pairs of nodes an edge will join."""
