"""What all kinds of sample have in common."""

#: The label of a sample or a node that has none, or whose label may not be seen.
UNLABELLED = -1
