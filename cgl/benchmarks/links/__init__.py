"""Continual link prediction on a stream of timed edges."""
