"""Arrays in, arrays out. The engine knows nothing of files, printing or configs.

A fit goes through the folders in this order:

    rows -> terms -> families -> penalties -> solvers

`Fitter` joins them, and returns a `CoefficientPath`. `selection` runs many fits to choose one.
"""
