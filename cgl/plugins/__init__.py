"""Users' own strategies, models and readers. docs/plugins.md is their manual."""
