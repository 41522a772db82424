"""Terms, the basis that they make together, and the preparation that each fit learns on it."""

from regx.engine.terms.levels import Levels
from regx.engine.terms.lookup import Lookup
from regx.engine.terms.number import Number
from regx.engine.terms.product import Product
from regx.engine.terms.term import Term
from regx.engine.terms.words import WordScores

# A new kind of term is a subclass of `Term` in a file of its own, and an entry here.
TERMS: list[type[Term]] = [Number, Product, Levels, Lookup, WordScores]
TERM_KINDS = {kind: term for term in TERMS for kind in term.kinds}
