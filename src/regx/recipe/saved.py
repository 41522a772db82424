"""The recipe as model.json holds it: all that is needed to read a new table as training was."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from regx.engine.arrays import Matrix
from regx.engine.terms.preparation import Preparation
from regx.engine.terms.term import Variable
from regx.recipe.columns import CategoryColumn, NumberColumn, ReadAs, SavedColumn, TextColumn
from regx.recipe.steps.step import Step, derived_columns
from regx.recipe.training import Recipe
from regx.recipe.training_format import TrainingFormat


@dataclass(frozen=True)
class SavedRecipe:
    """Each field is the key of the same name in model.json."""

    # The table's columns that the model needs, then the derived ones, and then the texts.
    columns: tuple[SavedColumn, ...]
    steps: tuple[Step, ...]
    reading: TrainingFormat
    placeholders: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    detect_placeholders: bool = False

    @staticmethod
    def learn(
        recipe: Recipe,
        reading: TrainingFormat,
        preparation: Preparation,
        used: Collection[str],
        ends: Matrix,
        sample: Matrix,
        texts: Sequence[TextColumn] = (),
    ) -> "SavedRecipe":
        """Return the part of a recipe that makes the `used` features. The caller adds placeholders.

        The features are described as the fit's training rows had them: `ends` has each one's
        lowest and highest value, and `sample` is some of those rows.
        """
        steps = tuple(step for step in recipe.steps if derived_columns([step]).keys() & used)
        # A feature that a step reads is saved too, so that a new table's unit for it is checked.
        needed = {*used, *(name for step in steps for name in step.sources)}
        columns: list[SavedColumn] = []
        for j, column in enumerate(recipe.features):
            if column.name not in needed:
                continue
            if column.name in recipe.level_codes:
                columns.append(CategoryColumn.learn(column, preparation, j, reading.date_format))
            else:
                columns.append(NumberColumn.learn(column, preparation, j, ends[:, j], sample[:, j]))
        return SavedRecipe((*columns, *texts), steps, reading)

    @property
    def variables(self) -> list[Variable]:
        return [column.variable for column in self.columns]

    @property
    def sources(self) -> dict[str, ReadAs]:
        """The columns that a new table must have, and how each is read."""
        derived = derived_columns(self.steps)
        sources = {name: want for step in self.steps for name, want in step.sources.items()}
        features = (column for column in self.columns if column.name not in derived)
        return {**sources, **{column.name: column.read_as for column in features}}
