"""Running trials on Ray: the cluster, Tune, workers, the dataset cache and progress."""
