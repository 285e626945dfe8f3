"""Figures at the width of a journal column, legible in grey."""
