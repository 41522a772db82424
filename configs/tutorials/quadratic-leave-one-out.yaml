# The grid of quadratic-ridge.yaml, one row left out at a time.
data: {builtin: quadratic}
features: {polynomial: 10}
holdout: {size: 0}
cv: {folds: loo}
models:
  ridge: {alphas: [100, 10, 1, 0.1, 0.01]}
expect:
  cv:
    selected.alpha: 1.000
