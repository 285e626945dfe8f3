"""The one loop over stages, which joins a dataset, a strategy, a model and an engine."""
