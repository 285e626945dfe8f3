"""Classifying the nodes of a graph that all samples of a stage share."""
