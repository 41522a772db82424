"""Writes glum.csv: Gamma and Tweedie elastic nets on scikit-learn's diabetes data.

Run it in this folder, with glum installed.
"""

import pandas as pd
from glum import GeneralizedLinearRegressor, TweedieDistribution
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

x, y = load_diabetes(return_X_y=True)
rows = []
for power, target in ((2.0, y), (1.5, y * (y > 80))):
    for mix in (1.0, 0.5):
        for alpha in (0.1, 0.01, 0.001):
            options = {"link": "log", "gradient_tol": 1e-12, "max_iter": 1000}
            fit = GeneralizedLinearRegressor(
                alpha=alpha, l1_ratio=mix, family=TweedieDistribution(power), **options
            ).fit(scale(x), target)
            rows.append([power, mix, alpha, fit.intercept_, *fit.coef_])
names = ["power", "mix", "alpha", "intercept", *(f"x{j}" for j in range(10))]
pd.DataFrame(rows, columns=names).to_csv("glum.csv", index=False, float_format="%.12g")
