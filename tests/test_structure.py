"""The shape of the source, which docs/architecture.md describes."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle_even_for_types():
    graph = grimp.build_graph("regx", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("regx.result") < order.index("regx.outcome") < order.index("regx.api")
