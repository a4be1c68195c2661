"""Fits and scores candidates, searches for more, and decides among them."""
