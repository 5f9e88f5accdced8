"""Tagging the columns that hold personal or secret data."""

from ingest import Classifier, ClassifierConfig, Context, Transformer, WorkUnit


class Classify(Transformer):
    """Tags personal and secret columns, by their names and types and by sampled values."""

    config: ClassifierConfig

    def __init__(self, config: ClassifierConfig) -> None:
        super().__init__(config)
        self._classifier = Classifier(config)

    def transform(self, unit: WorkUnit, ctx: Context) -> WorkUnit:
        self._classifier.mark(unit, ctx)
        return unit
