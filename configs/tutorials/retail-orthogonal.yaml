# Uncorrelated columns, on which each penalty has a closed form.
data: {builtin: retail-orthogonal}
holdout: {size: 0}
models:
  ols:
  ridge: {alphas: {min: 1e-2, max: 1e5, count: 95}}
  lasso: {alphas: {min: 1e-3, max: 1e2, count: 95}}
  elastic_net: {alphas: {min: 1e-3, max: 1e2, count: 95}, l1_ratio: 0.7}
expect:
  paths:
    points[model=lasso, alpha=0.105].zeros: 0
    points[model=lasso, alpha=0.952].zeros: 2
    points[model=lasso, alpha=9.76].zeros: 3
    points[model=lasso, alpha=100].zeros: 6
    # Ridge multiplies each OLS coefficient by n / (n + alpha), here 320 / 100,320.
    coefficients[model=ols].standardized: [23.5297, -16.6185, 10.6935, -7.1035, -0.3565, 0.8502]
    coefficients[model=ridge, alpha=100000].standardized:
      [0.0750548, -0.0530096, 0.0341099, -0.0226587, -0.0011371, 0.0027119]
