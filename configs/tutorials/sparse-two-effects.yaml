# The lasso finds the two real columns among thirty.
data: {builtin: sparse-linear, options: {rows: 80, columns: 30, coefficients: [3, -2]}}
holdout: {size: 0}
models:
  lasso: {alphas: 0.1}
expect:
  paths:
    points[model=lasso].nonzero: 2
    coefficients[coefficient!=0].feature: [x0, x1]
    coefficients[coefficient!=0].standardized: [3.149, -1.998]
