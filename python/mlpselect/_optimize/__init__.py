"""From a model to a decision: what the inputs do, the best settings, and the next runs."""
