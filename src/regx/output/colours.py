"""The colours of figures and of the page's charts."""

from regx.outcome import ModelSettings

GREY, INK = "#b8bec4", "#30363d"
# Okabe and Ito's colours, and three of Paul Tol's; all differ under common colour blindness.
LINES = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00",
    "#56b4e9", "#000000", "#882255", "#999933", "#332288",
)  # fmt: skip
# For the models, in the order of their registry.
_MODELS = (LINES[-1], *LINES[:-1])


def colour_of(model: ModelSettings) -> str:
    return _MODELS[model.position % len(_MODELS)]
