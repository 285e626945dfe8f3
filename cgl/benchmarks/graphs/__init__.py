"""Classifying whole graphs, such as molecules. docs/graphs.md gives the rules."""
