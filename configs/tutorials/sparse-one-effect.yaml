# Differs from the tutorial, which says that ridge wins here: on the held-out rows OLS does.
data: {builtin: sparse-linear, options: {rows: 80, columns: 30, coefficients: [3]}}
holdout: {size: 0.3, seed: 0}
models:
  ols:
  ridge: {alphas: 10}
paths: {test_scores: true}
expect:
  paths:
    points[model=ols].train_r2: 0.991
    points[model=ols].test_r2: 0.966
    points[model=ridge].train_r2: 0.962
    points[model=ridge].test_r2: 0.853
