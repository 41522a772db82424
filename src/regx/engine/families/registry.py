"""The families, by the names that a config gives them."""  # TEMPORARY: the whole file

from regx.engine.families.binomial import Binomial
from regx.engine.families.cox import Cox
from regx.engine.families.family import Family
from regx.engine.families.gaussian import Gaussian
from regx.engine.families.multinomial import Multinomial
from regx.engine.families.tweedie import Gamma, Poisson, Tweedie

# A new family is a subclass of `Family` in a file of its own, and an entry here.
FAMILIES: dict[str, type[Family]] = {
    family.__name__.lower(): family
    for family in (Gaussian, Binomial, Poisson, Gamma, Tweedie, Multinomial, Cox)
}


def family_named(name: str, tweedie_power: float, classes: int = 0) -> Family:
    with_settings = {"tweedie": Tweedie(tweedie_power), "multinomial": Multinomial(classes)}
    return with_settings.get(name) or FAMILIES[name]()
