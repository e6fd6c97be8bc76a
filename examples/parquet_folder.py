"""Fit to a folder of Parquet files of any size, reading it once. Needs PyArrow."""

import argparse

import pyarrow.dataset

import leastwise as lw

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder")
parser.add_argument("target", help="the column to predict from all the others")
options = parser.parse_args()

# PyArrow would otherwise read far ahead of the fit, and fill memory.
batches = pyarrow.dataset.dataset(options.folder).to_batches(
    batch_readahead=2, fragment_readahead=1
)
digest = lw.digest_batches(batches, target=options.target)
model = lw.LinearRegression().fit_digest(digest)

print(f"{digest.n_rows:,} rows, R2 {model.score_digest(digest):.6f}")
print(f"intercept: {model.intercept_:.6g}")
for name, coef in zip(model.coef_names_, model.coef_, strict=True):
    print(f"{name}: {coef:.6g}")
