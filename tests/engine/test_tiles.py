"""The fits of one table share its tiles."""

from dataclasses import replace

import pytest

from regx.engine.fitter import Design, Fitter
from regx.engine.rows.blocks import Block
from regx.engine.rows.samples import Sample
from regx.engine.terms.basis import Basis
from regx.engine.terms.term import Variable

from raw_rows import FAMILIES, in_blocks, make_case


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"gaussian", "cox"}))
def test_a_second_fit_makes_no_new_tiles(family):
    case = make_case(family, rows=60, numbers=6)
    basis = Basis([Variable(f"x{j}", None) for j in range(6)])
    design = replace(Design.of(basis), family=FAMILIES[family])
    rows = in_blocks(Block(case.x, case.y, case.weights), 60)
    sample = Sample.of(rows, basis)
    Fitter(design, sample).objective()
    (first,) = rows.last_tiled
    Fitter(design, sample).objective()
    assert rows.last_tiled[0] is first
