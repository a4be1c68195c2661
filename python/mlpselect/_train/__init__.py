"""`train`: the best model for a table, as a blend of the engines."""
