# Who cancels a subscription: a yes/no target, so the models are logistic regressions.
data:
  builtin: subscribers
models: [ridge, lasso, elastic_net]
expect:
  cv:
    family: binomial
    selected.model: ridge
    selected.cv_log_loss: 0.3890
    selected.test_auc: 0.786
    selected.ratios.support_calls: 1.83
