"""Folds, the loop over them, and the scores of held-out rows."""
