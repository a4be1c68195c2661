"""Finds the smallest network that imitates a model (knowledge distillation)."""
