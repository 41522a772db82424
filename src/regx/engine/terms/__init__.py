"""Terms, the basis that they make together, and the preparation that each fit learns on it."""

from regx.engine.terms.curve import Curve
from regx.engine.terms.levels import Levels
from regx.engine.terms.number import Number
from regx.engine.terms.pair import Pair
from regx.engine.terms.product import Product
from regx.engine.terms.term import Term

# A new kind of term is a subclass of `Term` in a file of its own, and an entry here.
_KINDS: list[type[Term]] = [Number, Product, Levels, Curve, Pair]
TERM_KINDS = {term.kind: term for term in _KINDS}
