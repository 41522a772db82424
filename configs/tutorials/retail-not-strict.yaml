# The scaler is fitted once, before the folds, as it is in front of LassoCV.
data: {builtin: retail}
holdout: {size: 0.2, seed: 42}
cv: {folds: 5, shuffle: false, strict_pipeline: false}
models:
  ridge: {alphas: {min: 1e-2, max: 1e5, count: 40}}
  lasso: {alphas: {min: 1e-3, max: 1e2, count: 36}}
  elastic_net: {alphas: {min: 1e-3, max: 1e2, count: 36}, l1_ratio: [0.3, 0.6, 0.9, 1]}
expect:
  cv:
    models.ridge.alpha: 0.94267
    models.lasso.alpha: 0.19307
    models.elastic_net.alpha: 0.19307
    models.elastic_net.l1_ratio: 1.000
