"""From files to graphs, with every check of the input."""
