"""The penalties, by the names that a config gives them under `models`."""

from regx.engine.penalties.adaptive_lasso import AdaptiveLasso
from regx.engine.penalties.additive import Additive
from regx.engine.penalties.elastic_net import ElasticNet
from regx.engine.penalties.group_lasso import GroupLasso
from regx.engine.penalties.lasso import Lasso
from regx.engine.penalties.penalty import Option, Penalty
from regx.engine.penalties.relaxed_lasso import RelaxedLasso
from regx.engine.penalties.ridge import OLS, Ridge

# A new penalty is a subclass of `Penalty` in a file of its own, and an entry here.
PENALTIES: dict[str, type[Penalty]] = {
    penalty.name: penalty
    for penalty in (
        OLS,
        Ridge,
        Lasso,
        ElasticNet,
        RelaxedLasso,
        AdaptiveLasso,
        GroupLasso,
        Additive,
    )
}
OPTIONS: dict[str, Option] = {
    option.name: option for penalty in PENALTIES.values() for option in penalty.options
}
