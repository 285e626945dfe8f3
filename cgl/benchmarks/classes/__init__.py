"""Class- and task-incremental learning on one static graph. docs/classes.md gives the rules."""
