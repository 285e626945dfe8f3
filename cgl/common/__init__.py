"""What every package may use: errors, checked fields, random streams and arrays."""
