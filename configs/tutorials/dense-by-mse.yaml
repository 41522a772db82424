# Twenty real effects. The metric alone changes ridge's alpha: see dense-by-r2.yaml.
data: {builtin: sparse-linear, options: {rows: 200, columns: 20, coefficients: random}}
holdout: {size: 0.3, seed: 0}
cv: {folds: 5, shuffle: false, metric: mse}
models:
  ridge: {alphas: {min: 1e-3, max: 1e3, count: 13}}
expect:
  cv:
    selected.alpha: 0.31623
