from regx.data.dataset import Dataset  # TEMPORARY: the whole file
from regx.data.evidence.panel import Panel as Panel
from regx.data.evidence.panel import find_panel as find_panel
from regx.engine.arrays import Index


def level_codes(dataset: Dataset, column: int) -> Index:
    return dataset.level_codes([column])[:, 0]
