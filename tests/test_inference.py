"""Standard errors, tests, intervals and influence."""

import pickle
from importlib.resources import files

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import correlated

import leastwise as lw

pd = pytest.importorskip("pandas")
sm = pytest.importorskip("statsmodels.api")
ROBUST = ["HC0", "HC1", "HC2", "HC3"]


def problem(rng, n_rows=3000, n_features=3):
    X, y = correlated(rng, n_rows, n_features)
    return X, y + X[:, 0] * rng.normal(size=n_rows), rng.uniform(0.2, 3, n_rows)


def reference(X, y, weights=None, fit_intercept=True, **options):
    design = sm.add_constant(X) if fit_intercept else X
    return sm.WLS(y, design, 1.0 if weights is None else weights).fit(use_t=True, **options)


def assert_agrees(summary, expected, rtol=1e-8):
    pairs = {
        "coef": expected.params,
        "stderr": expected.bse,
        "t": expected.tvalues,
        "conf_int": expected.conf_int(1 - summary.level),
        "covariance": expected.cov_params(),
        "r2": expected.rsquared,
        "adj_r2": expected.rsquared_adj,
        "f": expected.fvalue,
        "residual_sd": expected.scale**0.5,
        "log_likelihood": expected.llf,
        "aic": expected.aic,
        "bic": expected.bic,
        "df_model": expected.df_model,
        "df_resid": expected.df_resid,
    }
    for name, value in pairs.items():
        assert_allclose(getattr(summary, name), value, rtol=rtol, err_msg=name)
    assert_allclose(summary.p, expected.pvalues, rtol=1e3 * rtol)
    assert_allclose(summary.f_p, expected.f_pvalue, rtol=1e3 * rtol)


def summary_on(on, model, *rows, **options):
    return model.summary(*map(on.put, rows), **options)


@pytest.mark.parametrize("cov", ["classical", *ROBUST])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_summary_is_statsmodels(on, rng, cov, fit_intercept, weighted):
    X, y, weights = problem(rng)
    weights = weights if weighted else None
    model = on.fit(X, y, weights, fit_intercept=fit_intercept)
    rows = () if cov == "classical" else (X, y, weights)
    summary = summary_on(on, model, *rows, cov=cov, level=0.9)
    kind = "nonrobust" if cov == "classical" else cov
    assert_agrees(summary, reference(X, y, weights, fit_intercept, cov_type=kind))
    assert (summary.cov, summary.centred) == (cov, fit_intercept)
    assert ("Uncentred R²" in repr(summary)) != fit_intercept


def test_variance_inflation_factors(on, rng):
    X, y, _ = problem(rng)
    assert_allclose(on.fit(X, y).summary().vif[1:], np.diag(np.linalg.inv(np.corrcoef(X.T))))


@pytest.mark.parametrize("ways", [1, 2])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_clustered_is_statsmodels(on, rng, ways, fit_intercept):
    X, y, weights = problem(rng)
    groups = rng.integers([40, 25], size=(len(X), 2))
    y = y + rng.normal(size=40)[groups[:, 0]] + rng.normal(size=25)[groups[:, 1]]
    groups = groups[:, 0] if ways == 1 else groups
    model = on.fit(X, y, weights, fit_intercept=fit_intercept)
    summary = summary_on(on, model, X, y, weights, cov="cluster", groups=on.put(groups))
    options = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    assert_agrees(summary, reference(X, y, weights, fit_intercept, **options))
    assert (summary.n_groups, summary.df_tests) == (((40,), 39) if ways == 1 else ((40, 25), 24))


def test_petersens_published_errors(on):
    path = files("statsmodels") / "stats/tests/test_data.txt"
    firm, year, x, y = np.loadtxt(path).T
    model = on.fit(X := x[:, None], y)
    for options, published in (
        ({}, [0.0284, 0.0286]),
        ({"cov": "HC1"}, [0.0284, 0.0284]),
        ({"cov": "cluster", "groups": firm}, [0.0670, 0.0506]),
        ({"cov": "cluster", "groups": year}, [0.0234, 0.0334]),
        ({"cov": "cluster", "groups": (firm, year)}, [0.0651, 0.0536]),
    ):
        assert summary_on(on, model, X, y, **options).stderr.round(4).tolist() == published


@pytest.mark.parametrize(
    "as_labels",
    [
        lambda codes: [f"firm {code}" for code in codes],
        lambda codes: [str(code // 2) if code % 2 else code // 2 for code in codes.tolist()],
        lambda codes: codes.astype("datetime64[D]"),
        lambda codes: codes / 8,
        lambda codes: pd.Series(codes).astype(str).astype("category"),
        lambda codes: pd.DataFrame({"firm": codes}),
        lambda codes: pytest.importorskip("polars").Series(codes.astype(str)),
    ],
)
def test_any_kind_of_label(on, rng, as_labels):
    X, y, _ = problem(rng, 200)
    codes, model = rng.integers(9, size=200), on.fit(X, y)
    expected = reference(X, y, cov_type="cluster", cov_kwds={"groups": codes})
    assert_agrees(summary_on(on, model, X, y, cov="cluster", groups=as_labels(codes)), expected)


@pytest.mark.parametrize("cov", ["HC3", "cluster"])
def test_streams_and_dask(on, rng, cov):
    dd = pytest.importorskip("dask.dataframe")
    X, y, w = problem(rng, 600)
    codes = np.c_[np.arange(600) // 17, rng.integers(30, size=600)]
    named = {"cov": cov, "groups": ["firm", "year"] if cov == "cluster" else None}
    options = {"cov_kwds": {"groups": codes}} if cov == "cluster" else {}
    expected = reference(X, y, w, cov_type=cov, **options)
    frame = pd.DataFrame(X, columns=list("abc")).assign(
        y=y, w=w, firm=codes[:, 0], year=codes[:, 1]
    )
    parts = [slice(start, start + 50) for start in range(0, 600, 50)]
    frames, roles = [frame[part] for part in parts], {"target": "y", "weight": "w"}

    model = lw.LinearRegression(backend=on.name).fit_batches(frames, features=list("abc"), **roles)
    assert_agrees(model.summary(iter(frames), **roles, **named), expected)
    assert_agrees(model.summary(frame, frame.y, frame.w, **named), expected)
    tuples = ((X[s], y[s], w[s], codes[s] if cov == "cluster" else None) for s in parts)
    assert_agrees(model.summary(tuples, cov=cov), expected)
    lazy = dd.from_pandas(frame, npartitions=11)
    model.fit(lazy[list("abc")], lazy.y, lazy.w)
    assert_agrees(model.summary(lazy, lazy.y, lazy.w, **named), expected)
    groups = (lazy.firm, codes[:, 1]) if cov == "cluster" else None
    assert_agrees(model.summary(lazy, lazy.y, lazy.w, cov=cov, groups=groups), expected)


def test_every_way_of_fitting(on, rng, tmp_path):
    X, y, weights = problem(rng, 40_000)
    expected, parts = reference(X, y, weights), [slice(9), slice(9, 30_000), slice(30_000, None)]
    batches = [[on.put(a[part]) for a in (X, y, weights)] for part in parts]
    stepwise = lw.LinearRegression()
    for batch in batches:
        stepwise.partial_fit(*batch)
    lw.save(stepwise, tmp_path / "kept.npz", keep_digest=True)
    lw.save(stepwise, tmp_path / "bare.npz")
    for model in (
        stepwise,
        pickle.loads(pickle.dumps(stepwise)),
        lw.load(tmp_path / "kept.npz"),
        lw.LinearRegression().fit_batches(batches),
        lw.LinearRegression().fit_digest(sum(lw.digest(*batch) for batch in batches)),
    ):
        assert_agrees(model.summary(), expected)
    bare = lw.load(tmp_path / "bare.npz")
    assert_agrees(summary_on(on, bare, X, y, weights), expected)
    with pytest.raises(ValueError, match="kept no digest"):
        bare.summary()
    with pytest.raises(ValueError, match="not their least-squares fit"):
        summary_on(on, bare, X[:999], y[:999])


def test_a_summary_for_each_target(on, rng):
    X, Y = correlated(rng, n_targets=2)
    groups = np.arange(len(X)) % 20
    model = lw.LinearRegression(backend=on.name).fit(
        X, frame := pd.DataFrame(Y, columns=["u", "v"])
    )
    for cov, ours, theirs in (("HC2", {}, {}), ("cluster", *[{"groups": groups}] * 2)):
        summaries = model.summary(X, frame, cov=cov, **ours)
        assert [summary.target for summary in summaries] == ["u", "v"]
        for summary, y in zip(summaries, Y.T, strict=True):
            assert_agrees(summary, reference(X, y, cov_type=cov, cov_kwds=theirs))


@given(
    seed=st.integers(0, 2**30),
    log_units=st.lists(st.integers(-200, 200), min_size=3, max_size=3),
    log_weight=st.integers(-100, 100),
    cov=st.sampled_from(["classical", "HC1", "HC3", "cluster"]),
)
def test_units_change_no_test(on, seed, log_units, log_weight, cov):
    X, y, weights = problem(np.random.default_rng(seed), 60, 2)
    options = {"cov": cov, "groups": np.arange(60) % 9 if cov == "cluster" else None}
    units = 10.0 ** np.array(log_units)
    other = ((X + 1000) * units[:2], y * units[2] ** 0.4, weights * 10.0**log_weight)
    first, second = (summary_on(on, on.fit(*it), *it, **options) for it in ((X, y, weights), other))
    for name in ("t", "p", "vif"):
        assert_allclose(getattr(first, name)[1:], getattr(second, name)[1:], rtol=1e-6)
    assert_allclose([first.f, first.r2], [second.f, second.r2], rtol=1e-8)


@pytest.mark.parametrize("cov", ["classical", "HC3", "cluster"])
def test_rows_of_weight_zero_are_as_if_absent(on, rng, cov):
    X, y, _ = problem(rng, 20, 2)
    weights, groups = np.arange(20) % 2.0, np.arange(20) % 10
    spoilt = np.where(weights, y, 1000 * y)
    options = {"groups": groups} if cov == "cluster" else {}
    summary = summary_on(on, on.fit(X, spoilt, weights), X, spoilt, weights, cov=cov, **options)
    kind, options = cov.replace("classical", "nonrobust"), {k: v[1::2] for k, v in options.items()}
    assert_agrees(summary, reference(X[1::2], y[1::2], cov_type=kind, cov_kwds=options))
    assert summary.df_resid == 7


@pytest.mark.parametrize("cov", ["classical", "HC3"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_collinearity_marks_only_what_it_leaves_open(on, rng, cov, dtype):
    X, y, _ = problem(rng, 300)
    expected = reference(X, y, cov_type=cov.replace("classical", "nonrobust"))
    for shift, has_intercept in ((0, True), (2, False)):
        wider = np.c_[X, 3 * X[:, 2] + shift, np.full(300, 0.1)].astype(dtype)
        with pytest.warns(lw.RankWarning):
            summary = summary_on(on, on.fit(wider, y), wider, y, cov=cov)
        known = np.array([has_intercept, True, True, False, False, False])
        assert_array_equal(summary.identified, known)
        rtol = 1e-8 if dtype is np.float64 else 1e-4
        assert_allclose(summary.stderr[known], expected.bse[known[:4]], rtol=rtol)
        assert np.isnan(summary.stderr[~known]).all()
        assert_allclose([summary.f, summary.df_resid], [expected.fvalue, 296], rtol=rtol)
        assert "x3 *" in repr(summary)


def test_a_constant_target_and_constant_features(on, rng):
    X, y, _ = problem(rng, 50)
    assert on.fit(X, np.full(50, 3.0)).summary().no_stderr == ["exact fit"] * 4
    ones = np.ones((50, 1))
    summary = summary_on(on, on.fit(ones, y), ones, y, cov="HC1")
    assert_allclose(summary.stderr[0], y.std(ddof=1) / 50**0.5)
    assert "F(0, 49) is not defined" in repr(summary)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda X, y: (X[:-1], y[:-1]), "there are 299 of positive weight, and it has 300"),
        (lambda X, y: (X, y, np.full(300, 2.0)), "weights differ"),
        (lambda X, y: (X[:, ::-1].copy(), y), "means differ"),
        (lambda X, y: (X, y[::-1].copy()), "residuals differ"),
        (lambda X, y: (X, y + 1), "residuals differ"),
    ],
)
def test_other_rows_are_an_error(on, rng, change, cause):
    X, y, _ = problem(rng, 300)
    model, rows = on.fit(X, y), list(map(on.put, change(X, y)))
    with pytest.raises(ValueError, match=f"do not match the digest.*{cause}"):
        model.summary(*rows, cov="HC1")
    with pytest.raises(ValueError, match=cause):
        model.influence(*rows)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_intervals_are_statsmodels(on, rng, fit_intercept, dtype):
    X, y, weights = problem(rng, 200)
    new, _, new_weights = problem(rng, 5000)
    new, model = new.astype(dtype), on.fit(X, y, weights, fit_intercept=fit_intercept)
    design = sm.add_constant(new.astype(float)) if fit_intercept else new.astype(float)
    expected = reference(X, y, weights, fit_intercept).get_prediction(design, weights=new_weights)
    for kind in ("mean", "prediction"):
        ends = model.predict_interval(on.put(new), 0.8, kind, on.put(new_weights))
        ends = np.column_stack(list(map(on.get, ends)))
        assert ends.dtype == dtype
        atol = 1e-9 if dtype is np.float64 else 1e-5
        assert_allclose(ends, expected.conf_int(kind == "prediction", 0.2), atol=atol)


def test_no_interval_where_the_rows_say_nothing(on, rng):
    X, y, _ = problem(rng, 100, 2)
    with pytest.warns(lw.RankWarning):
        model = on.fit(np.c_[X, X.sum(axis=1), np.zeros(100)], y)
    new = np.array([[1.0, 2, 3, 0], [1, 2, 4, 0], [1, 2, 3, 1]])
    lower, upper = map(on.get, model.predict_interval(on.put(new)))
    assert_allclose(
        [lower[:1], upper[:1]], lw.LinearRegression().fit(X, y).predict_interval([[1, 2]])
    )
    assert (lower[1:].tolist(), upper[1:].tolist()) == ([-np.inf] * 2, [np.inf] * 2)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_influence_is_statsmodels(on, rng, fit_intercept):
    X, y, weights = problem(rng, 80)
    root, design = np.sqrt(weights), sm.add_constant(X) if fit_intercept else X
    expected = sm.OLS(y * root, design * root[:, None]).fit().get_influence()
    X, y, weights = np.vstack([X, X[:1]]), np.r_[y, 1e6], np.r_[weights, 0]
    model = on.fit(X, y, weights, fit_intercept=fit_intercept)
    found = model.influence(*map(on.put, (X, y, weights)))
    assert_allclose(found.leverage, [*expected.hat_matrix_diag, 0])
    assert_allclose(found.studentized, [*expected.resid_studentized_external, np.nan])
    assert_allclose(found.cooks_distance, [*expected.cooks_distance[0], np.nan])


def test_a_row_of_leverage_one_spoils_no_other(on, rng):
    X, y, _ = problem(rng, 80)
    marked = np.c_[X, np.arange(80) == 0]
    model = on.fit(marked, y)
    expected = reference(X[1:], y[1:], cov_type="HC3")
    assert_allclose(summary_on(on, model, marked, y, cov="HC3").stderr[:4], expected.bse)
    assert np.isnan(model.influence(on.put(marked), on.put(y)).studentized).sum() == 1


def test_names_stay_text(rng):
    X, y, _ = problem(rng, 50)
    names = ["<script>", "a\x1b[31m\nb", "$x$"]
    summary = lw.LinearRegression().fit(pd.DataFrame(X, columns=names), y).summary()
    assert "<script>" not in summary._repr_html_()
    assert "&lt;script&gt;" in summary._repr_html_()
    assert r"a\x1b[31m\nb" in str(summary)
    assert len({len(line) for line in str(summary).splitlines()[4:7]}) == 1
    frame = summary.to_frame()
    assert frame.index.tolist() == ["intercept", *names]
    assert_array_equal(frame[["lower", "upper"]], summary.conf_int)


@pytest.mark.parametrize(
    "model", [lw.Ridge(), lw.LassoCV(), lw.GDRegressor(), lw.LinearRegression(positive=True)]
)
def test_other_models_offer_none(model):
    assert not any(hasattr(model, name) for name in ("summary", "predict_interval", "influence"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, X, y: m.summary(cov="HC1"), "pass X and y"),
        (lambda m, X, y: m.summary(X, y, cov="HC9"), "cov must be one of"),
        (lambda m, X, y: m.summary(X, y, cov="cluster"), "needs groups"),
        (lambda m, X, y: m.summary(X, y, groups=y), "only with cov='cluster'"),
        (lambda m, X, y: m.summary(X, y, cov="cluster", groups=y[1:]), "groups has 29"),
        (lambda m, X, y: m.summary(X, y, cov="cluster", groups=0 * y), "at least two groups"),
        (lambda m, X, y: m.summary(X, y, cov="cluster", groups=[1, None] * 15), "first in row 1"),
        (lambda m, X, y: m.summary(X, y, cov="cluster", groups="firm"), "X is not a frame"),
        (lambda m, X, y: m.summary(X, y * np.nan, cov="HC0"), "y contains NaN"),
        (lambda m, X, y: m.summary(level=95), "level must be between"),
        (lambda m, X, y: m.predict_interval(X, kind="confidence"), "kind must be"),
        (lambda m, X, y: m.fit(X[:4], y[:4]).summary(), "no degrees of freedom"),
    ],
)
def test_bad_arguments(rng, call, message):
    X, y, _ = problem(rng, 30)
    with pytest.raises((TypeError, ValueError), match=message):
        call(lw.LinearRegression().fit(X, y), X, y)
