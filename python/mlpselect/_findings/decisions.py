"""The wording of what effects, sensitivity, optimize and suggest find."""

FOR_INFORMATION = (
    "whole_numbers",
    "relation_kept",
    "space_filling",
    "less_likely",
    "blocks_left_out",
)

WORDING = {
    "dependent_inputs": "The indices of {names:list} are doubtful: those inputs depend on others "
    "in the training rows, so the data cannot say which deserves the credit. See their effects.",
    "no_signal.indices": "There is no signal in {names:list}: on new rows the model does not "
    "clearly beat a constant, so no input gets a share.",
    "blocks_left_out": "A design's block is no setting, so {names:list} took no part.",
    "blocks_left_out.averaged": "A design's block is no setting, so the predictions average over "
    "{names:list}.",
    "less_likely": "No setting meets the limits with a probability of {wanted:g}, so the search "
    "kept to {chance:.2f}, which is about the best there is.",
    "whole_numbers": "Kept to whole numbers, as in the rows so far: {names:list}. A space with a "
    "decimal point, such as (1.0, 8.0) (--space NAME=1.0:8.0), allows any value.",
    "relation_kept": "The runs keep to {text}. "
    "keep_relations=False (--no-keep-relations) frees them.",
    "specification_unmet": "No setting meets the limit of {limit}: the best prediction is "
    "{best:.4g}. The nearest setting is given.",
    "specification_unmet.together": "Each limit can be met, but not all together. Easing {limits} "
    "would be enough. The nearest setting is given.",
    "specification_unmet.several": "Each limit can be met, but not all together, and easing one is "
    "not enough. The nearest setting is given, which misses {limits}.",
    "specification_unmet.unlikely": "No setting meets the limits with a probability of "
    "{wanted:g}. The best has {chance:.2f}.",
    "settings_outside": "The space leads outside the training rows, for {count} of {of} "
    "setting{of:s}. Predictions and intervals may be far off there: confirm them by a run.",
    "fewer_settings": "Only {count} distinct setting{count:s} could be given, not {wanted}.",
    "space_filling": "These runs fill the space: there are too few results for a model so far, "
    "or they are all equal.",
    "goal_unused": "The goal for {names:list} took no part: "
    "it needs 3 results that are not all equal.",
}
