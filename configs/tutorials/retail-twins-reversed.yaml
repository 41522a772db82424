# The twins in the other order: the lasso again keeps whichever is first.
data: {builtin: retail-twins, options: {reverse: true}}
holdout: {size: 0}
models:
  lasso: {alphas: 0.7}
  elastic_net: {alphas: 0.7, l1_ratio: 0.5}
expect:
  duplicates:
    groups.0.kind: identical
    groups.0.features: [referral_visits, organic_visits]
    order[model=lasso].standardized: [11.0333, 0]
    order[model=lasso].standardized_reversed: [0, 11.0333]
    order[model=elastic_net].standardized: [4.8440, 4.8440]
    order[model=elastic_net].standardized_reversed: [4.8440, 4.8440]
