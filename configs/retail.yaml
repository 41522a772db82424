# Orders from web traffic, where visits, impressions and clicks say nearly the same thing.
# The same experiment runs when regx is given no source.
data:
  builtin: retail
holdout: {size: 0.2, seed: 42}
cv: {folds: 5, shuffle: true, seed: 7, strict_pipeline: true}
models:
  ridge:
    alphas: {min: 1e-2, max: 1e5, count: 40}
  lasso:
    alphas: {min: 1e-3, max: 1e2, count: 36}
  elastic_net:
    alphas: {min: 1e-3, max: 1e2, count: 36}
    l1_ratio: [0.3, 0.6, 0.9, 1]
expect:
  cv:
    models.ridge.alpha: 0.94267
    models.ridge.cv_rmse: 13.627
    models.lasso.alpha: 0.051795
    models.lasso.cv_rmse: 13.611
    models.elastic_net.alpha: 0.051795
    models.elastic_net.l1_ratio: 1.000
    models.elastic_net.cv_rmse: 13.611
    selected.model: lasso
    selected.test_rmse: 13.989
    selected.standardized: [15.138, 0, 0.856, 11.972, -6.914, -0.752]
