"""The group lasso's path beside adelie's: the time at each one's defaults, and their values.

Both get standardised columns in groups of five, 100 alphas and one thread. adelie runs from
`.peers/adelie`, and once more at a tight tolerance, for the values.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ADELIE_PYTHON = Path(__file__).parent.parent / ".peers/adelie/bin/python"
GROUP = 5
# Rows, columns, the correlation of neighbours, and how far the grid falls.
TABLES = {
    "tall": (100_000, 100, 0.5, 1e-3),
    "correlated": (5000, 500, 0.9, 1e-3),
    "wide": (200, 5000, 0.5, 1e-2),
}


def table(name, family):
    """Return standardised columns, a target, and the alphas of a path."""
    rng = np.random.default_rng(0)
    (rows, columns, rho, fall) = TABLES[name]
    x = rng.standard_normal((columns, rows))
    for j in range(1, columns):
        x[j] = rho * x[j - 1] + np.sqrt(1 - rho**2) * x[j]
    x = np.ascontiguousarray(((x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)).T)
    eta = x[:, : 4 * GROUP] @ rng.standard_normal(4 * GROUP)
    y = 2 * eta / eta.std() + rng.logistic(size=rows)
    y = (y > 0).astype(float) if family == "binomial" else y
    top = np.linalg.norm(((y - y.mean()) @ x / rows).reshape(-1, GROUP), axis=1).max() / GROUP**0.5
    return x, y, np.geomspace(top, top * fall, 100)


def regx_path(family, x, y, alphas):
    from regx.engine.families.binomial import Binomial
    from regx.engine.families.gaussian import Gaussian
    from regx.engine.fitter import Design, Fitter
    from regx.engine.penalties.group_lasso import GroupLasso
    from regx.engine.pool import Pool
    from regx.engine.rows.blocks import Block, Rows
    from regx.engine.rows.samples import Sample
    from regx.engine.terms.basis import Basis
    from regx.engine.terms.constraints import Constraints
    from regx.engine.terms.term import Variable

    basis = Basis([Variable(str(j)) for j in range(x.shape[1])])
    design = Design(
        {"gaussian": Gaussian(), "binomial": Binomial()}[family],
        basis,
        standardise=True,
        constraints=Constraints.none(basis),
    )
    design.constraints.blocks[:] = np.arange(x.shape[1]) // GROUP
    fitter = Fitter(design, Sample.of(Rows.of(Block(x, y), Pool()), basis))
    return fitter.fit(GroupLasso(), alphas).coefficients


def adelie_path(family, x, y, alphas, **tolerances):
    import adelie

    options = {"lmda_path": alphas, "early_exit": False, "progress_bar": False} | tolerances
    groups = np.arange(0, x.shape[1], GROUP)
    glm = getattr(adelie.glm, family)(y)
    return adelie.grpnet(np.asfortranarray(x), glm, groups=groups, **options).betas.toarray()


def run(peer, name, family, file):
    """Time one peer on one table, and save its seconds and its coefficients to the file."""
    path = {"regx": regx_path, "adelie": adelie_path}[peer]
    inputs = table(name, family)
    seconds = []
    for _ in range(2):  # The first run loads the compiled code.
        began = time.process_time()
        values = path(family, *inputs)
        seconds.append(time.process_time() - began)
    tight = {"tol": 1e-18, "irls_tol": 1e-16, "max_iters": 10**7}
    exact = adelie_path(family, *inputs, **tight) if peer == "adelie" else values
    np.savez(file, seconds=min(seconds), values=values, exact=exact)


def main():
    print("| Family | Table | regx | adelie | Lead | Difference | At a tight tolerance |")
    print("| --- " * 7 + "|")
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        for family, name in ((f, n) for f in ("gaussian", "binomial") for n in TABLES):
            timings = []
            for peer, python in (("regx", sys.executable), ("adelie", ADELIE_PYTHON)):
                file = Path(folder, f"{peer}.npz")
                subprocess.run(
                    [python, __file__, peer, name, family, file], env=one_thread, check=True
                )
                timings.append(dict(np.load(file)))
            ours, theirs = timings
            times = [f"{timing['seconds']:.2f}" for timing in timings]
            gaps = [
                f"{np.abs(ours['values'] - theirs[key]).max():.0e}" for key in ("values", "exact")
            ]
            lead = f"{theirs['seconds'] / ours['seconds']:.1f}"
            print(f"| {' | '.join([family, name, *times, lead, *gaps])} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        run(*sys.argv[1:])
    else:
        main()
