"""Reads tables from files, and writes files safely."""
