# Five real features among twenty, at fixed alphas. R2 is on the training rows.
data: {builtin: make-regression}
holdout: {size: 0}
models:
  lasso: {alphas: [10, 2, 1, 0.1, 0.01]}
  elastic_net: {alphas: 1, l1_ratio: [0.1, 0.5, 0.9]}
expect:
  paths:
    points[model=lasso].nonzero: [4, 5, 7, 19, 20]
    points[model=lasso].train_r2: [0.9720, 0.9948, 0.9955, 0.9960, 0.9961]
    coefficients[model=lasso, alpha=2, coefficient!=0].feature: [x4, x7, x8, x13, x18]
    points[model=elastic_net].nonzero: [20, 19, 12]
    points[model=elastic_net].train_r2: [0.7887, 0.8910, 0.9863]
