"""The `compiled` engine: hand-derived CPU kernels for the built-in GNNs, compiled by Numba.

Python records a pass through the model as a table of kernel calls, and compiled code runs that
table. All GNNs, depths and kinds of sample therefore share one set of kernels.
"""
