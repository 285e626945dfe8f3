"""The pages of the manual's reference: one module for each, which reads it from the code."""
