"""Files in, a transaction network out; and the synthetic default."""
