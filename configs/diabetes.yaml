# Disease progression in 442 patients (Efron, Hastie, Johnstone and Tibshirani 2004), with every
# setting at its default.
data:
  builtin: diabetes
