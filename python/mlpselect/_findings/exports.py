"""The wording of what compact models and exports find."""

FOR_INFORMATION: tuple[str, ...] = ()

WORDING = {
    "imitated": "The model {why}, so the export is an imitation of it. Inside the training data "
    "that is expected to raise an output's RMSE by {loss:.1%}, and its intervals allow for that. "
    "exact=True (--exact) exports the model itself.",
    "loose_imitation": "The closest imitation of at most {most:,} weights is expected to raise an "
    "output's RMSE by {found:.1%}, not the {loss:.1%} asked for. Its intervals allow for that. "
    "Raise max_weights (--max-weights) for a closer one.",
    "loose_imitation.spread": "With at most {most:,} weights, the widths of the imitation's "
    "intervals are typically {found:.0%} off the model's. Raise max_weights (--max-weights) for "
    "closer ones.",
}
