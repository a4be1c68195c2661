"""The applicability domain: how far a row lies from the training rows."""
