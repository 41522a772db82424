# House values in 20,640 census blocks (Pace and Barry 1997). scikit-learn downloads the table once;
# without a network, pass a copy with --data FILE.
data:
  builtin: california
holdout: {size: 0.2, seed: 42}
