"""The model file. docs/deploying.md describes the format."""
