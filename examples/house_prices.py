"""Every solver on raw King County house sales. Needs pandas."""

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

lw.plot.history(descent)[0].figure.savefig("house_prices_history.png")
lw.plot.residuals(exact, X, y).figure.savefig("house_prices_residuals.png")
