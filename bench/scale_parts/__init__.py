"""The parts of bench/scale.py, and the timing of predictions."""
