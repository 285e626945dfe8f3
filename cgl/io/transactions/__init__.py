"""Logs of transactions and their labels, in every layout."""
