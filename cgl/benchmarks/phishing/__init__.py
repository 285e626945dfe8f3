"""Classify accounts of a growing transaction network, each by its own subgraph."""
