"""The group lasso's path beside adelie's: each one's time, and how near optimal it is.

Both get standardised columns in groups of five, 100 alphas and one thread. adelie runs from
`.peers/adelie`, and again at ever tighter tolerances, until it is as near optimal as regx.
"""

import os
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
from scipy.special import expit

ADELIE_PYTHON = Path(__file__).parent.parent / ".peers/adelie/bin/python"
GROUP = 5
# regx's limit on a violation of the optimality conditions, and adelie's tolerances to try for it.
VIOLATION = 1e-6
TIGHT_TOLERANCES = (1e-14, 1e-16, 1e-18, 1e-20)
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
    path = fitter.fit(GroupLasso(), alphas)
    return path.coefficients, path.intercepts


def adelie_path(family, x, y, alphas, **tolerances):
    import adelie

    options = {"lmda_path": alphas, "early_exit": False, "progress_bar": False} | tolerances
    groups = np.arange(0, x.shape[1], GROUP)
    glm = getattr(adelie.glm, family)(y)
    state = adelie.grpnet(np.asfortranarray(x), glm, groups=groups, **options)
    return state.betas.toarray(), state.intercepts


def violation(family, x, y, alphas, coefficients, intercepts):
    """Return the path's largest violation of the optimality conditions, relative to the penalty."""
    eta = coefficients @ x.T + intercepts[:, None]
    residuals = y - (expit(eta) if family == "binomial" else eta)
    pulls = (residuals @ x / len(y) / alphas[:, None] / GROUP**0.5).reshape(-1, GROUP)
    groups = coefficients.reshape(-1, GROUP)
    lengths = np.linalg.norm(groups, axis=1, keepdims=True)
    excess = np.linalg.norm(pulls - groups / np.where(lengths > 0, lengths, 1), axis=1)
    return (excess - (lengths[:, 0] == 0)).max()


def timed(path, family, inputs, **tolerances):
    """Return the best CPU seconds of up to five runs, and the path's violation."""
    seconds = []
    while len(seconds) < 5 and sum(seconds) < 3:
        began = time.process_time()
        fit = path(family, *inputs, **tolerances)
        seconds.append(time.process_time() - began)
    return min(seconds), violation(family, *inputs, *fit)


def run(peer, name, family):
    """Print one peer's seconds and violation at its defaults, and adelie's at a tight tolerance."""
    inputs = table(name, family)
    if peer == "regx":
        regx_path(family, *inputs)  # This compiles it.
        print(*timed(regx_path, family, inputs))
        return
    print(*timed(adelie_path, family, inputs))
    for tol in TIGHT_TOLERANCES:
        seconds, worst = timed(adelie_path, family, inputs, tol=tol, irls_tol=tol, max_iters=10**7)
        if worst <= VIOLATION:
            break
    print(seconds, worst)


def main():
    print("\nThe group lasso: CPU seconds of one path, with its worst violation in brackets.\n")
    if not ADELIE_PYTHON.exists():
        print("It was left out: adelie is not installed.")
        return
    print("| Family | Table | regx | adelie | Lead | adelie, tight | Lead |")
    print("| --- " * 7 + "|")
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    for family, name in product(("gaussian", "binomial"), TABLES):
        lines = []
        for peer, python in (("regx", sys.executable), ("adelie", ADELIE_PYTHON)):
            command = [python, __file__, peer, name, family]
            lines += subprocess.check_output(command, env=one_thread, text=True).splitlines()
        timings = np.loadtxt(lines)
        ours, default, tight = (f"{seconds:.2f} ({worst:.0e})" for seconds, worst in timings)
        lead, tight_lead = (f"{ratio:.1f}" for ratio in timings[1:, 0] / timings[0, 0])
        print(
            f"| {' | '.join([family, name, ours, default, lead, tight, tight_lead])} |", flush=True
        )


if __name__ == "__main__":
    if sys.argv[1:]:
        run(*sys.argv[1:])
    else:
        main()
