"""`ols`, hypotheses, and tables for reports."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from optional import optional

import leastwise as lw

pd, smf = map(pytest.importorskip, ("pandas", "statsmodels.formula.api"))
pl, pa = map(optional, ("polars", "pyarrow"))


@pytest.fixture
def people(rng):
    age, size = rng.uniform(20, 60, 500), rng.integers(1, 5, 500)
    town, sex = rng.choice(["Ayr", "Bath", "York"], 500), rng.choice(["f", "m"], 500)
    wage = np.exp(2 + age / 40 + (town == "York") * (sex == "f") + rng.normal(0, 0.3, 500))
    rows = pd.DataFrame({"wage": wage, "age": age, "size": size, "town": town, "sex": sex})
    rows.loc[[3, 9], "age"], rows.loc[[9, 20], "town"] = np.nan, None
    return rows.assign(w=rng.uniform(1, 2, 500))


FORMULAS = [
    "wage ~ age + town",
    "np.log(wage) ~ age + I(age**2) + town*sex",
    "wage ~ C(size) + age:sex + age",
    "wage ~ 0 + town + town:age",
    "wage ~ 0 + town + sex:size",
    "wage ~ 0 + age + np.sqrt(size)",
    "wage ~ center(size) + C(size > 2):age + town",
    "wage ~ 1",
]


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_is_statsmodels_fit(people, formula, convert):
    found, expected = (
        lw.ols(formula, convert(people), weight="w"),
        smf.wls(formula, people, weights=people.w).fit(),
    )
    assert (found.n_rows, found.df_resid) == (expected.nobs, expected.df_resid)
    assert (found.n_dropped, len(found.coef)) == (500 - expected.nobs, len(expected.params))
    assert_allclose(found.r2, expected.rsquared, atol=1e-12)
    assert_allclose(found.predict(convert(people[:25])), expected.fittedvalues.reindex(range(25)))


def test_predict_repeats_the_fitted_transforms(people):
    def doubled(values):
        return 2 * values

    summary = lw.ols("log(wage) ~ bs(age, df=4) + doubled(scale(size)) | town:sex", people)
    assert (summary.target, summary.effects) == ("log(wage)", {"town:sex": 6})
    expected = summary.predict(people)
    assert_allclose(summary.predict(people[30:32]), expected[30:32])
    assert_allclose(summary.predict(people.iloc[31].to_dict()), expected[31:32])
    plain = lw.ols("log(wage) ~ poly(age, 2) + town", people)
    assert_allclose(pickle.loads(pickle.dumps(plain)).predict(people), plain.predict(people))


def test_plain_terms_pass_through(people, monkeypatch):
    monkeypatch.delattr("formulaic.model_matrix")
    expected = lw.ols("wage ~ age + town + C(size) | sex", people, cov="cluster", groups="size")
    assert expected.names == [
        "age",
        "town=Bath",
        "town=York",
        "C(size)=2",
        "C(size)=3",
        "C(size)=4",
    ]
    lazy = lw.ols("wage ~ age + town | size", pl.from_pandas(people).lazy(), cov="HC1")
    assert_allclose(lazy.stderr, lw.ols("wage ~ age + town | size", people, cov="HC1").stderr)


def test_several_targets_odd_names_and_missing_clusters(people):
    people = people.rename(columns={"age": "age, in years"})
    first, second = lw.ols(
        "wage + w ~ `age, in years` + log(`age, in years`)", people, cov="cluster", groups="town"
    )
    assert (first.target, second.target, first.n_dropped, first.names[1]) == (
        "wage",
        "w",
        3,
        "age, in years",
    )
    assert second.predict(people[:2]).shape == (2,)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("wage", "has the form"),
        ("wage ~ age | town | sex", "has the form"),
        ("wage ~ age +* town", "cannot be read"),
        ("wage ~ .", "no '.' for all the other columns"),
        ("wage ~ age | town^sex", "written 'firm:year'"),
        ("wage ~ center(log(age - 30))", "NaN in every row"),
        ("wage ~ height", "lacks column 'height'"),
        ("wage ~ log(height)", "height"),
        ("wage ~ age | log(size)", "Effects are columns"),
        ("wage ~ size | size", "two roles"),
        ("wage ~ log(size - 1)", r"infinity, first in column 'log\(size - 1\)'"),
    ],
)
def test_bad_formulas(people, formula, message):
    with pytest.raises(ValueError, match=message):
        lw.ols(formula, people)


@pytest.mark.parametrize("cov", ["classical", "HC3"])
def test_hypotheses(people, cov):
    formula = "wage ~ age + I(age**2) + town"
    summary = lw.ols(formula, people, cov=cov)
    expected = smf.ols(formula, people).fit(
        cov_type=cov.replace("classical", "nonrobust"), use_t=True
    )
    expected = expected.f_test("town[T.Bath] = 2 * age, town[T.York] - age = 1.5")
    R = [[0, -2, 0, 1, 0], [0, -1, 0, 0, 1]]
    for hypothesis in (
        "town=Bath = 2 * age, town=York - age = 1.5",
        ["town=Bath - 2*age", "`town=York` = age + 1.5"],
        (R, [0, 1.5]),
    ):
        found = summary.test(hypothesis)
        assert_allclose([found.f, found.p], [expected.fvalue, expected.pvalue])
    assert_allclose(summary.test("I(age ** 2) = 0").f, summary.t[2] ** 2)
    for hypothesis, message in {
        "height = 0": "no coefficient 'height'",
        "age = 0, age = 1": "contradict",
        "age * age = 1": "linear",
    }.items():
        with pytest.raises(ValueError, match=message):
            summary.test(hypothesis)


def test_a_summary_reads_as_a_report(people):
    text = str(lw.ols("I(wage * 1500) ~ age + town | size", people, cov="cluster", groups="sex"))
    for expected in (
        "for I(wage * 1500) on 497 rows",
        "clustered on sex (2 groups)",
        "Effects: size (4 levels)",
        "town=Ayr",
    ):
        assert expected in text
    lines = str(lw.ols("I(wage * 150) ~ age + town", people)).splitlines()[3:7]
    assert len({line.index(".") for line in lines}) == 1
    assert "<0.001" in lines[1]
    assert "e+" not in text


def test_tables_keep_names_as_text(people):
    name = r"<b>a_1 & 5% | *x* \end"
    first = (
        lw.LinearRegression()
        .fit(people[["size"]].rename(columns={"size": name}), people.wage)
        .summary()
    )
    table = lw.table({"Plain": first, "[fixed]": lw.ols("wage ~ age | town", people, cov="HC1")})
    assert name in str(table)
    assert r"&lt;b&gt;a_1 &amp; 5% | *x* \end" in table.to_html()
    assert r"\<b\>a\_1 \& 5% \| \*x\* \\end" in table.to_markdown()
    assert (
        r"\textless{}b\textgreater{}a\_1 \& 5\% \textbar{} {*}x{*} \textbackslash{}end"
        in table.to_latex()
    )
    frame = table.to_frame()
    assert frame.loc["Effects: town"].tolist() == ["no", "yes"]
    assert float(frame.loc["intercept", "Plain"].rstrip("*")) == float(f"{first.coef[0]:.4g}")
    with pytest.raises(TypeError, match="one or more summaries"):
        lw.table([lw.LinearRegression()])


def test_no_category_crowds_out_the_rest_of_a_plot(pyplot, rng):
    rows = pd.DataFrame({"id": rng.integers(60, size=3000), "weak": rng.normal(size=3000)})
    ax = lw.plot.coefficients(
        lw.ols("y ~ C(id) + weak", rows.assign(y=rows.id + rng.normal(size=3000)))
    )
    assert ax.get_yticklabels()[-1].get_text() == "weak"
    assert "30 of C(id)" in ax.get_title()


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("age = size = 0", ([[0, 1, 0], [0, 0, 1]], [0, 0])),
        ("age=-0.1", ([[0, 1, 0]], [-0.1])),
        ("age == 2.5e-2 * size + 1E1", ([[0, 1, -0.025]], [10])),
    ],
)
def test_hypotheses_as_people_type_them(people, written, meant):
    found = lw.ols("wage ~ age + size", people).test(written)
    assert_allclose(found.f, smf.ols("wage ~ age + size", people).fit().f_test(meant).fvalue)


@pytest.mark.parametrize("dtype", ["int8", "int64"])
def test_products_of_integers_do_not_wrap_around(people, dtype):
    people["n"] = (people["size"] * 25).astype(dtype)
    formula = "wage ~ I(n**11 / 1e20) + n:size"
    expected = smf.ols(formula, people.astype({"n": float})).fit()
    assert_allclose(lw.ols(formula, people).coef, expected.params)


def test_interactions_have_the_reference_of_their_main_effect(people):
    people, formula = people.dropna(), "wage ~ age*town"
    expected = smf.ols(formula, people[people.town != "Ayr"]).fit().params["age"]
    declared = people.astype({"town": "category"})
    backwards = pl.from_pandas(people[people.town != "Ayr"].sort_values("town", ascending=False))
    for summary in (
        lw.ols(formula, declared[declared.town != "Ayr"]),
        lw.ols(formula, declared.assign(w=1.0 * (people.town != "Ayr")), weight="w"),
        lw.ols(formula, backwards.cast({"town": pl.Categorical})),
    ):
        assert_allclose(summary.coef[1], expected)


def test_joint_effects_go_by_value(people):
    people["k"] = np.round((people["size"] - 2.4) / 2)  # with 0.0 and −0.0
    for convert in (pd.DataFrame, pl.from_pandas, pa.table):
        summary = lw.ols("wage ~ age | k:town", convert(people))
        expected = smf.ols("wage ~ age + C(k):town", people.astype({"k": int})).fit()
        assert summary.effects == {"k:town": 9}
        assert_allclose(summary.predict(people[:3].astype({"k": int})), expected.fittedvalues[:3])


def test_terms_keep_the_rounding_of_float32(people):
    with pytest.warns(lw.RankWarning, match="collinearity"):
        lw.ols("wage ~ log(age) + log(age / 3)", people.assign(age=people.age.astype("f4")))
    with pytest.warns(lw.RankWarning, match="collinearity"):
        lw.ols("wage ~ age + I(third)", people.assign(third=(people.age / 3).astype("f4")))


def test_predict_takes_any_library_and_no_term_that_needs_other_rows(people):
    C = 3  # noqa: F841  (it must not hide formulaic's)
    summary = lw.ols("wage ~ log(age) + age:C(size)", people)
    for convert in (pl.from_pandas, pa.table):
        assert_allclose(summary.predict(convert(people[:5])), summary.predict(people)[:5])
    for term in ("I(age - age.mean())", "I(age - np.mean(age))", "I(age.rank())"):
        with pytest.raises(ValueError, match="depends on other rows"):
            lw.ols(f"wage ~ {term}", people).predict(people[:2])


def test_a_table_keeps_names_that_it_uses_itself(people):
    summary = lw.ols("wage ~ intercept", people.assign(intercept=people.age))
    frame = lw.table({"name": summary}).to_frame("polars")
    assert frame["name_"].to_list()[:4] == ["intercept", "", "intercept", ""]
