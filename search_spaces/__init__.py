"""The built-in grids, as TOML files."""
