"""Engines train a model on one set of samples: `torch` anywhere, `compiled` on CPU kernels.

They hold the operations, the loss terms and the optimisers. Each task adds its own batches.
"""
