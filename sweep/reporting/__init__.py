"""From stored results to tables, figures and prose. Imports neither Ray nor torch."""
