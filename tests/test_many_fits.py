"""`fit_groups` and `fit_rolling`, against a fit of each group's or window's own rows."""

import datetime
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from statsmodels.regression.rolling import RollingOLS

import leastwise as lw

FIELDS = ("coef", "intercept", "stderr", "intercept_stderr", "r2", "n_rows", "rank", "df_resid")


def quietly(call, *arguments, **options):
    with warnings.catch_warnings(action="ignore", category=lw.RankWarning):
        return call(*arguments, **options)


def rows(rng, n_rows, n_features=3):
    X = rng.normal(size=(n_rows, n_features)) + 5
    return X, X @ np.arange(1.0, n_features + 1) + rng.normal(size=n_rows)


def assert_same(found, expected, rtol=1e-9):
    for name in FIELDS:
        assert_allclose(getattr(found, name), getattr(expected, name), rtol, 1e-11, err_msg=name)


def assert_is_own_fit(fits, number, X, y, weights=None, alpha=0, fades=False, **options):
    """Coefficients are compared by what they add to a prediction, as the accuracy promise does."""
    n_rows = len(X) if weights is None else np.count_nonzero(weights)
    assert fits.n_rows[number] == n_rows
    if n_rows < (1 if alpha else X.shape[1] + options.get("fit_intercept", True)):
        assert np.isnan(fits.coef[number]).all()
        assert np.isnan([fits.intercept[number], fits.r2[number]]).all()
        return
    model = lw.Ridge(alpha, **options) if alpha else lw.LinearRegression(**options)
    quietly(model.fit, X, y, weights)
    used = slice(None) if weights is None else weights > 0
    X64, y64 = X[used].astype(float), y[used].astype(float)
    sizes = np.ptp(X64, axis=0) if model.fit_intercept else np.abs(X64).max(axis=0)
    scale = np.abs(model.coef_ * sizes).max() + np.ptp(y64) + 1e-6 * np.abs(y64).max()
    assert np.abs((fits.coef[number] - model.coef_) * sizes).max() <= 1e-7 * scale
    drift = np.abs(X64).max(axis=0) @ (np.abs(fits.coef[number] - model.coef_).T)
    terms = np.abs(X64).max(axis=0) @ np.abs(model.coef_).T
    allowed = 2 * drift + 1e-7 * scale + 1e-14 * terms
    assert np.all(np.abs(fits.intercept[number] - model.intercept_) <= allowed)
    if alpha:
        assert np.isnan(fits.stderr[number]).all()
        return
    assert fits.rank[number] == model.rank_
    if n_rows > model.rank_ + model.fit_intercept and y.ndim == 1:
        summary = quietly(model.summary)
        found = np.r_[fits.intercept_stderr[number], fits.stderr[number]][1 - model.fit_intercept :]
        if not fades:
            assert_allclose(found, summary.stderr, rtol=1e-5)
        if model.fit_intercept and np.ptp(y64):
            assert_allclose(fits.r2[number], summary.r2, atol=1e-7)


def assert_windows(fits, X, y, window, numbers, weights=None, groups=None, half_life=None, **more):
    for last in numbers:
        own = np.arange(last + 1) if groups is None else np.flatnonzero(groups == groups[last])
        own = own[own <= last][-(window or len(X)) :]
        w = None if weights is None else weights[own]
        if half_life:
            w = (1 if w is None else w) * 0.5 ** (np.arange(len(own))[::-1] / half_life)
        assert_is_own_fit(fits, last, X[own], y[own], w, fades=bool(half_life), **more)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_groups_against_statsmodels(on, rng, fit_intercept):
    (X, y), groups, w = rows(rng, 3000), rng.integers(7, size=3000) * 3, rng.uniform(size=3000)
    options = {"sample_weight": on.put(w), "fit_intercept": fit_intercept}
    fits = lw.fit_groups(on.put(X), on.put(y), on.put(groups), **options)
    assert (fits.backend, fits.labels.tolist()) == (on.name, list(range(0, 21, 3)))
    predicted = on.get(fits.predict(on.put(X), on.put(groups)))
    for number, label in enumerate(fits.labels):
        own = groups == label
        A = sm.add_constant(X[own]) if fit_intercept else X[own]
        expected, first = sm.WLS(y[own], A, w[own]).fit(), int(not fit_intercept)
        assert_allclose(np.r_[fits.intercept[number], fits.coef[number]][first:], expected.params)
        stderr = np.r_[fits.intercept_stderr[number], fits.stderr[number]]
        assert_allclose(stderr[first:], expected.bse)
        assert_allclose(fits.r2[number], lw.r2_score(y[own], predicted[own], sample_weight=w[own]))
        assert_allclose(predicted[own], expected.fittedvalues)
        assert fits.df_resid[number] == expected.df_resid


@pytest.mark.parametrize("window", [5, 60, 1500, None])
def test_windows_against_statsmodels(on, rng, window):
    X, y = rows(rng, 4000, 2)
    fits = lw.fit_rolling(on.put(X), on.put(y), window)
    options = {"window": window} if window else {"window": 4000, "expanding": True, "min_nobs": 4}
    expected, rest = RollingOLS(y, sm.add_constant(X), **options).fit(reset=20), slice(3, None)
    assert fits.backend == on.name
    assert_allclose(np.c_[fits.intercept, fits.coef][rest], expected.params[rest], 1e-6, 1e-6)
    assert_allclose(np.c_[fits.intercept_stderr, fits.stderr][rest], expected.bse[rest], 1e-4)
    assert_allclose(fits.r2[rest], expected.rsquared[rest], 1e-6)


def awkward(rng, n_rows, kind):
    X, y = rows(rng, n_rows)
    stretch = slice(n_rows // 3, 2 * n_rows // 3)
    if kind == "far from 0":
        X[:, 0], X[:, 1] = 1.7e12 + 1e3 * np.arange(n_rows), 4e4 + X[:, 1].cumsum() / 100
        y += 1e9
    elif kind == "constant":
        X[stretch, 1], X[n_rows // 2 :, 2] = 0.1, 0
    elif kind == "outlier":
        X[n_rows // 4, 0], y[n_rows // 2] = 1e13, -1e14
    elif kind == "collinear":
        X[stretch, 2] = 1000 * (X[stretch, 0] - 2 * X[stretch, 1])
    elif kind == "nearly collinear":
        X[:, 2] = X[:, 0] + 1e-5 * X[:, 2]
    elif kind == "exact":
        y = X @ [1.0, 2, 3]
        y[stretch] = 7
    elif kind == "extreme units":
        X *= [1e-170, 1, 1e170]
    elif kind == "float32":
        X[:, 0] = 1e7 + np.arange(n_rows)
        X[stretch, 2] = X[stretch, 1] / 3
        return X.astype(np.float32), y.astype(np.float32)
    return X, y


KINDS = ["plain", "far from 0", "constant", "outlier", "collinear", "nearly collinear", "exact"]
KINDS += ["extreme units", "float32"]


@pytest.mark.parametrize("kind", KINDS)
def test_awkward_groups(on, rng, tune, kind):
    (X, y), groups = awkward(rng, 1200, kind), np.arange(1200) // 100
    order = rng.permutation(1200)
    fits = quietly(lw.fit_groups, on.put(X[order]), on.put(y[order]), groups[order])
    tune(few_values=10**6)
    for number in range(12):
        assert_is_own_fit(fits, number, X[groups == number], y[groups == number])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("window", [40, 4200])
def test_awkward_windows(on, rng, tune, kind, window):
    X, y = awkward(rng, n_rows := 4 * window + 3, kind)
    fits = quietly(lw.fit_rolling, on.put(X), on.put(y), window)
    edges = np.add.outer([n_rows // 4, n_rows // 3, n_rows // 2], [0, window - 1, window])
    numbers = [*edges[edges >= window], *rng.integers(window, n_rows, size=8)]
    tune(few_values=10**6)
    assert_windows(fits, X, y, window, numbers)


@given(
    seed=st.integers(0, 2**32),
    window=st.sampled_from([None, 4, 7, 33, 100]),
    half_life=st.sampled_from([None, 3, 25.5]),
    n_groups=st.sampled_from([0, 1, 3, 20]),
    weighted=st.booleans(),
    alpha=st.sampled_from([0, 0, 2.5]),
    fit_intercept=st.booleans(),
    kind=st.sampled_from(["plain", "constant", "collinear", "several targets"]),
)
def test_any_combination(
    on, seed, window, half_life, n_groups, weighted, alpha, fit_intercept, kind
):
    rng = np.random.default_rng(seed)
    X, y = awkward(rng, 300, "plain" if half_life else kind)
    y = rng.normal(size=(300, 6)) if kind == "several targets" else y
    groups = rng.integers(n_groups, size=300) if n_groups else None
    w = rng.uniform(size=300) * (rng.uniform(size=300) > 0.2) if weighted else None
    options = {"alpha": alpha, "fit_intercept": fit_intercept}
    given = {"sample_weight": on.put(w), "groups": groups, **options}
    fits = quietly(
        lw.fit_rolling, on.put(X), on.put(y), window, min_rows=1, half_life=half_life, **given
    )
    assert_windows(fits, X, y, window, rng.integers(300, size=4), w, groups, half_life, **options)
    if groups is not None:
        fits, own = quietly(lw.fit_groups, on.put(X), on.put(y), **given), groups == groups.min()
        assert_is_own_fit(fits, 0, X[own], y[own], w if w is None else w[own], **options)


@pytest.mark.parametrize("window", [None, 90])
@pytest.mark.parametrize("alpha", [0, 1e-7])
def test_fading_windows_that_need_care(on, rng, window, alpha):
    X, y = awkward(rng, 700, "nearly collinear")
    fits = lw.fit_rolling(on.put(X), on.put(y), window, half_life=20, alpha=alpha)
    assert_windows(fits, X, y, window, [95, 300, 513, 699], half_life=20, alpha=alpha)


def test_ridge_is_scikit_learns(on, rng):
    (X, y), groups = rows(rng, 52, 8), np.arange(52) // 50
    fits = lw.fit_groups(on.put(X), on.put(y), groups, alpha=3)
    for number in range(2):
        own = X[groups == number], y[groups == number]
        model = Ridge(3).fit(*own)
        assert_allclose(fits.coef[number], model.coef_)
        assert_allclose(
            [fits.intercept[number], fits.r2[number]], [model.intercept_, model.score(*own)]
        )


def test_intervals_of_fading_windows_cover_the_truth(rng):
    X, y = rows(rng, 200_000, 1)
    fits = lw.fit_rolling(X, y, half_life=30)
    t = (fits.coef[500:, 0] - 1) / fits.stderr[500:, 0]
    assert 0.94 < np.mean(np.abs(t) < 1.96) < 0.96


@pytest.mark.parametrize("options", [{"window": 30}, {}, {"half_life": 5}, {"window": 1100}])
def test_no_fit_sees_a_later_row_or_one_that_has_left(on, rng, options):
    X, y = rows(rng, 2500)
    fits, changed = lw.fit_rolling(on.put(X), on.put(y), **options), y.copy()
    changed[1200] = 1e30
    other = lw.fit_rolling(on.put(X), on.put(changed), **options)
    assert_array_equal(other.coef[:1200], fits.coef[:1200])
    assert_array_equal(other.predict(X)[:1201], fits.predict(X)[:1201])
    later = slice(1200 + options.get("window", 2500), None)
    assert_allclose(other.coef[later], fits.coef[later], rtol=1e-11)


def test_predict_lags_within_each_group(rng):
    (X, y), groups = rows(rng, 40, 1), np.arange(40) % 2
    fits = lw.fit_rolling(X, y, 5, groups=groups)
    for lag, found in ((1, fits.predict(X)), (0, fits.predict(X, lag=0)), (3, fits.predict(X, 3))):
        earlier = slice(0, 40 - 2 * lag)
        expected = fits.intercept[earlier] + fits.coef[earlier, 0] * X[2 * lag :, 0]
        assert_allclose(found, np.r_[np.full(2 * lag, np.nan), expected])
    assert np.isnan(fits.predict(X, lag=100)).all()


def test_one_warning_counts_the_faulty_fits(on, rng):
    (X, y), groups = rows(rng, 103), np.arange(103) // 20
    X[20:60, 1] = X[20:60, 0]
    message = r"Of 6 groups, 1 have fewer than 4 row.*first 5.*2 have .* collinear .*first 1"
    with pytest.warns(lw.RankWarning, match=message) as caught:
        fits = lw.fit_groups(on.put(X), on.put(y), groups)
    assert (len(caught), caught[0].filename) == (1, __file__)
    assert (fits.rank.tolist(), fits.n_rows.tolist()) == ([3, 2, 2, 3, 3, 0], [20] * 5 + [3])


def test_more_groups_than_are_summed_at_once(on, rng, tune):
    tune(cpu_block_bytes=2**12, gpu_block_bytes=2**12)
    (X, y), groups = rows(rng, 30_000), np.arange(30_000) // 10
    A, order = np.c_[np.ones(30_000), X].reshape(3000, 10, 4), rng.permutation(30_000)
    expected = (np.linalg.pinv(A) @ y.reshape(3000, 10, 1))[:, 1:, 0]
    for own in (order, slice(None)):
        fits = lw.fit_groups(on.put(X[own]), on.put(y[own]), groups[own])
        assert_allclose(fits.coef, expected, atol=1e-10)


def test_many_features_and_targets(on, rng):
    X, Y, groups = rng.normal(size=(200, 30)), rng.normal(size=(200, 40)), np.arange(200) // 100
    by_group = lw.fit_groups(on.put(X), on.put(Y), groups)
    by_window = lw.fit_rolling(on.put(X), on.put(Y), 100)
    expected = np.linalg.lstsq(np.c_[np.ones(100), X[100:]], Y[100:])[0]
    for fits in (by_group, by_window):
        assert_allclose(np.c_[fits.intercept[-1], fits.coef[-1]], expected.T, atol=1e-12)


@pytest.fixture
def shops(rng):
    X, y = awkward(rng, 900, "collinear")
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=y, w=rng.uniform(size=900))
    frame["a"] += 1e9 * (frame.index < 300)
    frame = frame.assign(shop=[f"shop {i // 100}" for i in range(900)])
    return frame.sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.mark.parametrize("form", ["polars", "lazy", "list", "generator", "tuples", "dask"])
def test_every_source_gives_the_same_groups(on, shops, form):
    pl, dd = pytest.importorskip("polars"), pytest.importorskip("dask.dataframe")
    batches = [shops.iloc[start : start + 70] for start in range(0, 900, 70)]
    expected = quietly(lw.fit_groups, shops, "y", "shop", sample_weight="w")
    assert expected.rank.tolist() == [3] * 3 + [2] * 3 + [3] * 3
    if form == "tuples":
        tuples = [(it[["a", "b", "c"]], it.y, it.w, it.shop) for it in batches]
        found = quietly(lw.fit_groups, tuples, backend=on.name)
    else:
        source = {
            "polars": pl.from_pandas(shops),
            "lazy": pl.from_pandas(shops).lazy(),
            "list": batches,
            "generator": iter(batches),
            "dask": dd.from_pandas(shops, npartitions=11),
        }[form]
        found = quietly(lw.fit_groups, source, "y", "shop", sample_weight="w", backend=on.name)
    assert found.labels.tolist() == expected.labels.tolist()
    assert_same(found, expected)
    assert_allclose(found.predict(shops, "shop"), expected.predict(shops), atol=1e-5)


def test_missing_values(on, shops):
    shops.loc[::17, "a"], shops.loc[::29, "y"], shops.loc[::31, "shop"] = np.nan, np.nan, None
    options = {"features": ["a", "b"], "backend": on.name}
    fits = lw.fit_groups(shops, "y", "shop", missing="drop", **options)
    assert_same(fits, lw.fit_groups(shops.dropna(), "y", "shop", **options))
    assert_array_equal(np.isnan(fits.predict(shops)), shops.a.isna() | shops.shop.isna())
    fits, clean = (
        lw.fit_rolling(shops, "y", 50, missing="drop", **options),
        shops[["a", "b", "y"]].fillna(0),
    )
    weights = shops[["a", "y"]].notna().all(axis=1).to_numpy(float)
    assert_windows(
        fits, clean[["a", "b"]].to_numpy(), clean.y.to_numpy(), 50, [49, 68, 899], weights
    )
    for call in (lw.fit_groups, lw.fit_rolling):
        with pytest.raises(ValueError, match="X contains NaN, first in column 'a', row 0"):
            call(shops, "y", groups=np.zeros(900), **options)


def test_frames_in_and_out(shops):
    shops["half"] = shops.index % 2
    fits = lw.fit_groups(shops, ["y", "c"], ["shop", "half"], features=["w"])
    table = fits.to_frame()
    own = shops[(shops.shop == "shop 4") & (shops.half == 1)]
    assert_allclose(
        table.loc[("shop 4", 1, "c"), ["coef_w", "intercept"]], np.polyfit(own.w, own.c, 1)
    )
    assert fits.to_frame("polars").columns[:4] == ["shop", "half", "target", "intercept"]
    assert fits.predict(own).shape == (len(own), 2)
    with pytest.warns(lw.UnseenLevelWarning, match=r"group \('shop 4', 7\)"):
        assert np.isnan(fits.predict(own.assign(half=7))).all()
    shops.index = pd.date_range("2020-01-01", periods=900, name="day", tz="UTC")
    fits = lw.fit_rolling(shops, "y", 20, groups="shop", features=["w"])
    assert fits.to_frame().index.equals(shops.index)
    assert_array_equal(fits.to_frame().coef_w, fits.coef[:, 0])
    with pytest.raises(ValueError, match="indexes of X and the fitted X differ"):
        fits.predict(shops[::-1])


def test_sparse_rows_and_no_features(on, rng):
    (X, y), groups = rows(rng, 200), np.arange(200) % 4
    found = lw.fit_groups(scipy.sparse.csr_array(X), y, groups, backend=on.name)
    assert_same(found, lw.fit_groups(X, y, groups))
    frame = pd.DataFrame({"y": y})
    means = lw.fit_rolling(frame, "y", 9, backend=on.name)
    assert_allclose(means.intercept, frame.y.rolling(9).mean())
    assert_allclose(means.intercept_stderr, frame.y.rolling(9).std() / 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: lw.fit_groups(f.drop(columns="shop"), "y"), "needs groups"),
        (lambda f: lw.fit_groups(f, "y", f.w > 0.5), "'shop' is categorical"),
        (lambda f: lw.fit_groups(f[["a"]], f.y, f.shop[:5]), "X has 900 rows, but groups has 5"),
        (lambda f: lw.fit_groups(f[["a"]], f.y, f.shop.where(f.w > 0.5)), "missing label"),
        (lambda f: lw.fit_groups(f, "y", "shop", sample_weight=-f.w), "must not be negative"),
        (lambda f: lw.fit_groups(f, "y", "shop", sample_weight=0 * f.w), "Every sample_weight"),
        (lambda f: lw.fit_groups(f.assign(b=np.inf), "y", "shop"), "X contains infinity"),
        (lambda f: lw.fit_rolling(f[["a"]], f.y, 1), "cannot determine 2 parameters"),
        (lambda f: lw.fit_rolling(f[["a"]], f.y, "30D"), "window must be an integer"),
        (lambda f: lw.fit_rolling(f[["a"]], f.y, 5, min_rows=6), "only 5 rows"),
        (lambda f: lw.fit_rolling(f[["a"]], f.y, half_life=0), "half_life"),
        (lambda f: lw.fit_rolling([f], "y", 5), "must be in memory"),
        (lambda f: lw.fit_rolling(f[["a"]], f.y, 5).predict(f[["a"]], lag=-1), "lag must be"),
    ],
)
def test_bad_input(shops, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(shops)


def test_flights_by_carrier(on, flights):
    names = ["dep_delay", "distance", "air_time"]
    options = {"features": names, "missing": "drop", "backend": on.name}
    rows = flights.iloc[::10]
    table = quietly(lw.fit_groups, rows, "arr_delay", "carrier", **options).to_frame()
    for carrier in ("AA", "UA", "WN"):
        own = rows[rows.carrier == carrier]
        expected = sm.OLS(own.arr_delay, sm.add_constant(own[names]), missing="drop").fit()
        assert_allclose(table.loc[carrier, [f"coef_{it}" for it in names]], expected.params[1:])
    assert table.loc["HA", "rank"] == 2  # it flew one route


def test_plots(pyplot, shops):
    fits = lw.fit_groups(shops.rename(columns={"b": "$b_"}), "y", "shop", features=["$b_", "w"])
    first, _ = lw.plot.fits(fits)
    assert_array_equal(first.lines[0].get_ydata(), np.sort(fits.coef[:, 0]))
    low, high = first.collections[0].get_segments()[0][:, 1]
    own = shops[shops.shop == first.get_xticklabels()[0].get_text()]
    assert_allclose(
        [low, high], sm.OLS(own.y, sm.add_constant(own[["b", "w"]])).fit().conf_int().loc["b"]
    )
    first.figure.canvas.draw()
    fits = lw.fit_rolling(shops, "y", 20, groups="shop", features=["w"])
    ax = lw.plot.fits(fits, features=["intercept"])
    assert "the first 6 of 9 groups" in ax.get_title()
    assert_array_equal(ax.lines[0].get_ydata(), fits.intercept[shops.shop == "shop 0"])


def test_a_long_plot_keeps_its_extremes(pyplot, rng):
    fits = lw.fit_rolling(*rows(rng, 50_000, 1), 10)
    drawn = lw.plot.fits(fits).lines[0].get_ydata()
    assert (len(drawn), np.nanmax(drawn)) == (3000, np.nanmax(fits.coef))


@pytest.mark.parametrize("alpha", [0, 1])
def test_a_group_with_no_weight_in_a_single_read(shops, alpha):
    shops.loc[shops.shop == "shop 7", "w"] = 0
    found, expected = (
        quietly(lw.fit_groups, it, "y", "shop", sample_weight="w", alpha=alpha)
        for it in (iter([shops]), shops)
    )
    assert_same(found, expected, 1e-7)
    assert np.isnan(found.coef[7]).all()


def test_fading_windows_recover_from_a_long_gap(on, rng):
    X, y = rows(rng, 3300, 1)
    y[100:3200] = np.nan
    with pytest.warns(lw.RankWarning, match="first 3200"):
        fits = lw.fit_rolling(on.put(X), on.put(y), half_life=2, missing="drop")
    assert_allclose(fits.coef[100:700], fits.coef[[99] * 600])
    assert_allclose(fits.coef[-1], lw.fit_rolling(X[3200:], y[3200:], half_life=2).coef[-1])


def test_the_largest_float_fails_no_window(on, rng):
    X, y = rows(rng, 60, 2)
    X[27, 0] = 1e308
    fits = lw.fit_rolling(on.put(X), on.put(y), 9)
    assert_windows(fits, X, y, 9, [26, 36])
    own = np.delete(np.arange(22, 31), 5)
    assert_allclose(fits.coef[30, 1], np.polyfit(X[own, 1], y[own], 1)[0])


def test_times_as_labels_keep_their_nanoseconds_and_match_across_libraries(rng):
    pl, number = pytest.importorskip("polars"), np.arange(30) % 3
    stamps = np.datetime64("2020-01-01", "ns") + number
    frame = pd.DataFrame({"x": rng.normal(size=30), "at": stamps, "shop": 1})
    frame["y"] = frame.x * number
    for source in (frame, [frame[:10], frame[10:]]):
        assert_allclose(
            lw.fit_groups(source, "y", ["shop", "at"]).predict(frame), frame.y, atol=1e-12
        )
    frame["at"] = [datetime.date(2020, 1, 1 + it) for it in number]
    fits = lw.fit_groups(pl.from_pandas(frame), "y", ["shop", "at"])
    assert_allclose(fits.predict(frame), frame.y, atol=1e-12)


def test_predict_notices_rows_in_another_order(shops):
    frame = pytest.importorskip("polars").from_pandas(shops)
    fits = lw.fit_rolling(frame, "y", 20, groups="shop", features=["w"])
    assert_array_equal(fits.predict(frame), fits.predict(frame[["w"]]))
    with pytest.raises(ValueError, match="its groups differ"):
        fits.predict(frame.sort("shop"))


def test_labels_whose_codes_fill_their_type(rng):
    pa, (X, y), codes = pytest.importorskip("pyarrow"), rows(rng, 1280, 1), np.arange(1280) % 128
    labels = pa.DictionaryArray.from_arrays(
        codes.astype("int8"), list(map("g{}".format, range(128)))
    )
    assert_same(lw.fit_rolling(X, y, 5, groups=labels), lw.fit_rolling(X, y, 5, groups=codes))
