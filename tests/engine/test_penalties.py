"""What a new penalty gets from `Penalty`."""

from dataclasses import dataclass

from regx.engine.penalties.penalty import Option, Penalty
from regx.engine.selection.model_spec import ModelSpec

from support import correlated_data, fitter_for


@dataclass(frozen=True, kw_only=True)
class Blended(Penalty):
    name = label = "blended"
    tie_rank = 9
    options = (Option("blend", "", (0.2, 0.8)), Option("power", "", 1.0, searched=False))

    blend: float
    power: float


def test_a_searched_option_gives_a_path_for_each_of_its_values():
    spec = ModelSpec(Blended, alphas=[0.1], options={"power": 0.5})
    grids = spec.grids(fitter_for(*correlated_data(30, 3, 0)), degrees=[1])
    assert list(grids) == [Blended(blend=0.8, power=0.5), Blended(blend=0.2, power=0.5)]
    assert spec.candidate_count == len(grids)
