"""Judges the search on recorded cells, in which every setting has run on many seeds."""
