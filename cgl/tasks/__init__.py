"""Kinds of prediction: one package each. docs/architecture.md says how to add one."""
