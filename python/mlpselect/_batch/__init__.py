"""One selection for each of many tables or sets of targets."""

from mlpselect._batch.arguments import select_many
from mlpselect._batch.predict import predict_many

__all__ = ["predict_many", "select_many"]
