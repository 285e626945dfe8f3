"""From a trial's predictions to its metrics, its convergence and its collapses."""
