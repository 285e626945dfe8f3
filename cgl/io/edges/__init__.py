"""Sources of timed edges: the layouts of their tables, their sides and their direction."""
