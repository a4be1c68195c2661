"""What users store: model files, pickles and checkpoints."""
