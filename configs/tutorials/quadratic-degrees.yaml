# Differs from the tutorial at degree 20: its -0.1399 comes from a solver that kept 7 of the 20
# directions.
data: {builtin: quadratic}
features: {polynomial: [1, 2, 3, 5, 10, 15, 20]}
holdout: {size: 0}
cv: {folds: 5, shuffle: false, metric: r2}
models: [ols]
expect:
  cv:
    curves[model=ols].degree: [1, 2, 3, 5, 10, 15, 20]
    curves[model=ols].cv_r2: [0.4876, 0.9299, 0.9319, 0.9308, 0.9210, 0.9023, -0.0520]
