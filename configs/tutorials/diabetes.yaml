# The table as scikit-learn ships it, with no further scaling.
data: {builtin: diabetes}
features: {scale: false}
holdout: {size: 0.2, seed: 2}
models:
  ols:
  ridge: {alphas: 0.1}
  lasso: {alphas: 0.01}
  elastic_net: {alphas: 0.005, l1_ratio: 0.9}
paths:
  test_scores: true
  sweep_alpha: 0.1
  sweep_ratios: {min: 0.01, max: 1, count: 60}
expect:
  paths:
    points[model=ols].test_r2: 0.4399
    points[model=ridge].test_r2: 0.4520
    points[model=lasso].test_r2: 0.4411
    points[model=elastic_net].test_r2: 0.4531
    # The first 41 ratios keep all ten features, and the last keeps seven.
    sweep.nonzero.0: 10
    sweep.nonzero.40: 10
    sweep.nonzero.41: 9
    sweep.nonzero.59: 7
