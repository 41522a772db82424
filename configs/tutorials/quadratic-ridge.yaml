# Ridge tames a polynomial of too high a degree.
data: {builtin: quadratic}
features: {polynomial: 10}
holdout: {size: 0}
cv: {folds: 5, shuffle: false, metric: r2}
models:
  ridge: {alphas: [100, 10, 1, 0.1, 0.01]}
expect:
  cv:
    curves[model=ridge].cv_r2: [0.7992, 0.9195, 0.9281, 0.9265, 0.9255]
    curves[model=ridge].cv_r2_sd: [0.0405, 0.0230, 0.0136, 0.0129, 0.0127]
