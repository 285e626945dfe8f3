"""Sources of many small graphs, each of which has its own labels."""
