# Differs from the tutorial throughout. Its tables (a test MSE of 0.5232 for ridge at 1; one feature
# left by the lasso at 1) do not follow from its own code, which also scales before splitting.
data: {builtin: california}
holdout: {size: 0.2, seed: 42}
models:
  ridge: {alphas: [100, 10, 1, 0.1, 0.001]}
  lasso: {alphas: [1, 0.5, 0.1, 0.01, 0.001]}
  elastic_net: {alphas: 0.01, l1_ratio: 0.5}
paths: {test_scores: true}
expect:
  paths:
    points[model=ridge].train_mse: [0.5187, 0.5179, 0.5179, 0.5179, 0.5179]
    points[model=ridge].test_mse: [0.5533, 0.5555, 0.5559, 0.5559, 0.5559]
    points[model=ridge].nonzero: [8, 8, 8, 8, 8]
    points[model=lasso].train_mse: [1.3368, 0.9491, 0.6718, 0.5234, 0.5180]
    points[model=lasso].test_mse: [1.3107, 0.9400, 0.6796, 0.5482, 0.5545]
    points[model=lasso].nonzero: [0, 1, 3, 7, 8]
    points[model=elastic_net].train_mse: 0.5212
    points[model=elastic_net].test_mse: 0.5499
    points[model=elastic_net].nonzero: 7
    coefficients[model=lasso, alpha=0.01].standardized:
      [0.8007, 0.1270, -0.1624, 0.2059, 0, -0.0306, -0.7907, -0.7562]
