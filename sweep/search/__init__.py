"""Which trials to run: each cell's Optuna study, and the schedule of all cells."""
