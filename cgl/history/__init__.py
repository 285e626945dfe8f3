"""CCC's memory: condensed snapshots, their embeddings, and the matching of nodes to them."""
