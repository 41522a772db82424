# What LassoCV and ElasticNetCV choose behind a scaler.
data: {builtin: make-regression}
holdout: {size: 0}
cv: {folds: 5, shuffle: false, strict_pipeline: false}
models:
  lasso: {alphas: {count: 100, ratio: 1e-3}}
  elastic_net: {alphas: {count: 100, ratio: 1e-3}, l1_ratio: [0.1, 0.3, 0.5, 0.7, 0.9]}
expect:
  cv:
    models.lasso.alpha: 0.4513
    models.elastic_net.alpha: 0.1242
    models.elastic_net.l1_ratio: 0.900
    models.elastic_net.nonzero: 20
  paths:
    coefficients[model=lasso, alpha=0.4513, coefficient!=0].feature:
      [x0, x1, x4, x5, x7, x8, x9, x10, x11, x13, x18]
    points[l1_ratio=0.9, alpha=0.1242].train_r2: 0.9959
