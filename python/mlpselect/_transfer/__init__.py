"""Carries a model over to another instrument."""
