"""A saved model with a file's labelled rows, for the commands that score it."""

from argparse import Namespace
from dataclasses import dataclass
from typing import Any

from .._core.facts import objective_facts
from .._core.matrix import DMatrix
from .._scoring.scored import Scored
from .._scoring.tasks import classes_of, is_first_of_two
from .arguments import UsageError
from .inputs import Model, open_data, open_model, read_matrix
from .targets import Labels, find_roles, read_labels


@dataclass
class Labelled:
    model: Model
    targets: list[str]
    labels: Labels
    matrix: DMatrix

    def scored(self, positive: Any) -> tuple[Scored, list[Any] | None]:
        """With its classes. Of two, the positive one comes last."""
        scored = Scored.of(self.model.booster, self.matrix)
        classes = classes_of(scored, self.model.recipe.classes)
        if is_first_of_two(classes, positive) and classes is not None:
            return scored.with_classes_swapped(), classes[::-1]
        return scored, classes


def read_labelled(path: str, arguments: Namespace) -> Labelled:
    """The model at `path`, with the rows of `arguments.data`."""
    model = open_model(path, arguments.params)
    data = open_data(arguments.data, model.recipe.extend(arguments.reading))
    roles = find_roles(data, arguments, model.recipe)
    if roles.qid is None and objective_facts(model.objective).uses_queries:
        raise UsageError(
            "The model ranks, so it needs each row's query: name its column with --qid."
        )
    labels = read_labels(data.sheet, roles, model.recipe.classes, model.objective)
    matrix = read_matrix(data, model.recipe, model.booster, [c.name for c in roles.columns()])
    targets = [cells.name for cells in roles.targets]
    return Labelled(model, targets, labels, labels.attach(matrix, model.objective))
