"""The learner that trains a GNN, and all that it needs for one trial."""
