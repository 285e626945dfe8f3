"""What the user asked for: grids, grid files, data sources and machines."""
