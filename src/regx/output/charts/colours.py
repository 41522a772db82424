"""The colours of charts."""

from regx.outcome import ModelSettings

GREY = "#b8bec4"
INK = "#30363d"
WHITE = "#ffffff"
GRID = "#e6eaee"
# Okabe and Ito's colours, and three of Paul Tol's; all differ under common colour blindness.
PALETTE = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00",
    "#56b4e9", "#000000", "#882255", "#999933", "#332288",
)  # fmt: skip
BLUE = PALETTE[0]
ORANGE = PALETTE[1]
AMBER = PALETTE[4]
# For the models, in the order of their registry.
_MODELS = (PALETTE[-1], *PALETTE[:-1])


def colour_of(model: ModelSettings) -> str:
    """The colour that stands for this model in every chart."""
    return _MODELS[model.position % len(_MODELS)]
