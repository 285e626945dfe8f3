"""The two benchmarks: data in, one dataset for each stage out."""
