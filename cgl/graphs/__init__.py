"""Graphs in memory, and what every set of samples on them offers."""
