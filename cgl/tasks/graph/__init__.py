"""Classifying small graphs, each of which is one sample."""
