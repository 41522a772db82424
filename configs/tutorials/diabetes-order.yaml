# The order in which the lasso admits the features, as R's lars 1.3 gives it. s3 then leaves and
# returns.
data: {builtin: diabetes}
holdout: {size: 0}
models:
  lasso: {alphas: {count: 400, ratio: 1e-3}}
expect:
  paths:
    events[model=lasso].feature: [bmi, s5, bp, s3, sex, s6, s1, s4, s2, age, s3, s3]
    events[event=leaves].feature: s3
