"""Logs of transactions and their labels, in every layout that docs/input.md describes."""
