"""The one list of engines. Each is the `ENGINE` of the module of its name in `_engines`."""

PRIORS = ("conjugate", "evidence", "sampled")  # the engines that fit a Network
ENGINES = (
    *PRIORS,
    "polynomial",
    "pls",
    "gaussian_process",
    "band_process",
    "network_each",
    "yardstick",
    "blend",
    "compact",
)
