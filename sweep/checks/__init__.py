"""What `python -m sweep.check` tests: plug-ins, and devices."""
