"""Classify the nodes of a graph that gains and loses nodes and edges."""
