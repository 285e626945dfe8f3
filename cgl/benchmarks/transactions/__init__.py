"""What the benchmarks that read a network of transactions share. It is no benchmark itself."""
