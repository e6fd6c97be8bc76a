"""Every solver on raw King County house sales, and how far to trust the fit. Needs pandas."""

import argparse

import pandas as pd

import leastwise as lw

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("csv", help="the path of kc_house_data.csv")
sales = pd.read_csv(parser.parse_args().csv)
X, y = sales.drop(columns=["id", "date", "price"]), sales["price"]

# Each fit warns that sqft_living is collinear: it is sqft_above plus sqft_basement.
exact, descent = lw.LinearRegression(), lw.GDRegressor()
for model in (exact, descent, lw.SGDRegressor(random_state=0)):
    model.fit(X, y)
    print(f"{type(model).__name__}: R2 {model.score(X, y):.6f}, rank {model.rank_}")

# Houses in one postcode have errors in common, so the standard errors are clustered.
summary = exact.summary(X, y, cov="cluster", groups="zipcode")
print(summary)
lower, upper = exact.predict_interval(X[:1])
print(f"A house like the first sells for {lower[0]:,.0f} to {upper[0]:,.0f}, 19 times in 20")

lw.plot.coefficients(summary).figure.savefig("house_prices_coefficients.png")
lw.plot.diagnostics(exact, X, y)[0].figure.savefig("house_prices_diagnostics.png")
lw.plot.history(descent)[0].figure.savefig("house_prices_history.png")
lw.plot.residuals(exact, X, y).figure.savefig("house_prices_residuals.png")
