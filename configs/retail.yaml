# The example that runs when no source is named.
name: retail
data:
  builtin: retail
holdout: {size: 0.2, seed: 42}
cv: {folds: 5, shuffle: true, seed: 7, strict_pipeline: true}
models:
  ridge:
    alphas: {min: 1e-2, max: 1e5, count: 40}
  lasso:
    alphas: {min: 1e-3, max: 1e2, count: 36}
  elastic_net:
    alphas: {min: 1e-3, max: 1e2, count: 36}
    l1_ratio: [0.3, 0.6, 0.9, 1]
