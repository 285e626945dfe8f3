"""The protocol of DyGLib (Yu et al., 2023). docs/dyglib.md gives the rules."""
