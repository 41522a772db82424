# Differs from the tutorial, as california.yaml does: here scaling is learned on training rows.
data: {builtin: california}
holdout: {size: 0.2, seed: 42}
cv: {folds: 5, shuffle: false}
models:
  lasso: {alphas: [0.0001, 0.001, 0.01, 0.05, 0.1]}
expect:
  cv:
    selected.alpha: 0.000100
    selected.test_mse: 0.5557
