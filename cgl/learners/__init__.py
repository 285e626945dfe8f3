"""What a strategy trains: a GNN, an estimator or a fixed rule."""
