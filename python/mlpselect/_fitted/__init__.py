"""A predictor with its schema, calibration and domain."""
