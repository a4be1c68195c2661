"""Sizes past which a request is refused at once. All lie well above real use."""

MAX_ROWS = 10_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 500_000_000
MAX_OUTPUTS = 200
MAX_LAYERS = 16
MAX_UNITS = 1_000
MAX_WEIGHTS = 10_000
MAX_DEGREE = 10
MAX_TERMS = 2_000  # of a polynomial
MAX_FACTORS = 200  # of PLS
MAX_PROCESS_INPUTS = 2_000  # of a Gaussian process
MAX_STEPS = 8  # of preprocessing
MAX_CANDIDATES = 1_000
MAX_STARTS = 100_000
MAX_MODES = 1_000
MAX_REPEATS = 100
MAX_LISTED_FOLDS = 1_000_000
MAX_OUTER_FOLDS = 1_000
MAX_ELIMINATED = 2_000  # inputs at the start of a backward elimination
MAX_ESTIMATED_UNITS = 100  # every size up to it is searched, each at a cubic cost
MAX_THREADS = 1_024
MAX_DRAWN_VALUES = 100_000_000
# Beyond these a variance overflows or underflows.
MAX_MAGNITUDE = 1e153
MIN_SPREAD = 1e-155
MAX_BANDS = 100
