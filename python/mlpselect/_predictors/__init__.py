"""What fitted models say of a row: the centre, the function's uncertainty, and the noise."""
