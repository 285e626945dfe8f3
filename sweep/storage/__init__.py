"""Writing and reading a results folder: its tables, its manifest, and pooling."""
