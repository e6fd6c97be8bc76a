"""`save` and `load`."""

import json
import pickle
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from problems import ESTIMATORS, assert_fits, assert_same_model, correlated
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import leastwise as lw

pd = pytest.importorskip("pandas")
VERSION_1 = Path(__file__).parent / "saved_version_1"
VERSION_2 = VERSION_1.with_name("saved_version_2")
# What the files in both were fitted to: y = 1 + 2·x + 5·(town is York), with no noise.
ROWS = pd.DataFrame({"x": [0.0, 1, 2, 3, 4, 5], "town": ["Bath", "York"] * 3})
TARGET = [1, 8, 5, 12, 9, 16]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("n_targets", [None, 2])
@pytest.mark.parametrize("named", [False, True])
def test_model_comes_back_whole(on, rng, path, kind, n_targets, named):
    X, y = correlated(rng, n_targets=n_targets)
    if named:
        X = pd.DataFrame(X, columns=['a"$', "é", "", "d"]).assign(c=pd.Categorical([7, 9] * 250))
    model = kind(backend=on.name).fit(X, y)
    lw.save(model, path, keep_digest=True)
    loaded = lw.load(path)
    assert (type(loaded), loaded.get_params(), vars(loaded).keys()) == (
        kind,
        model.get_params(),
        vars(model).keys(),
    )
    for name, value in vars(model).items():
        if not name.startswith("_"):
            other = getattr(loaded, name)
            assert type(other) is type(value)
            assert_equal(*(map(vars, (other, value)) if name == "history_" else (other, value)))
    assert_equal(loaded.predict(X), model.predict(X))
    if hasattr(model, "partial_fit"):
        assert_same_model(loaded.partial_fit(X, -y), model.partial_fit(X, -y), 1e-11)


def test_parameters_of_any_form_are_saved_as_data(path):
    factors = pd.Series({"town": np.int64(0)})
    model = lw.ElasticNetCV([0.5, np.float32(1)], alphas=range(1, 3), cv=KFold(3))
    lw.save(model.set_params(penalty_factor=factors).fit(ROWS, TARGET), path)
    loaded = lw.load(path)
    assert (loaded.cv, loaded.penalty_factor) == (3, {"town": 0})
    assert_equal(loaded.fit(ROWS, TARGET).mse_path_, model.mse_path_)


def test_digest_is_left_out_unless_asked_for(rng, path):
    X, y = correlated(rng)
    lw.save(lw.LinearRegression().partial_fit(X, y), path)
    with np.load(path) as archive:
        assert max(archive[name].size for name in archive.files if name != "leastwise") == 4
    assert_fits(lw.load(path), X, y)
    with pytest.raises(ValueError, match="keep_digest=True"):
        lw.load(path).partial_fit(X, y)


def test_digest(on, rng, tmp_path):
    X, y = correlated(rng)
    lw.save(lw.digest(on.put(X[:99]), on.put(y[:99])), str(tmp_path / "no suffix"))
    digest = lw.load(tmp_path / "no suffix") + pickle.loads(pickle.dumps(lw.digest(X[99:], y[99:])))
    assert_fits(lw.LinearRegression().fit_digest(digest), X, y)


@pytest.mark.parametrize("name", [*(kind.__name__ for kind in ESTIMATORS), "Digest"])
@pytest.mark.parametrize("folder", [VERSION_1, VERSION_2], ids=["1", "2"])
def test_files_of_each_version_still_open(folder, name):
    item = lw.load(folder / f"{name}.npz")
    assert type(item).__name__ == name
    model = lw.LinearRegression().fit_digest(item) if name == "Digest" else item
    has_every_level = folder is VERSION_2 and hasattr(model, "penalty_factor")
    assert model.coef_names_.tolist() == ["x", *["town=Bath"] * has_every_level, "town=York"]
    assert_allclose(model.predict(ROWS), TARGET, atol=1e-4)
    if name.endswith("Regressor"):
        assert model.history_.iteration[-1] == model.n_iter_
    if name.endswith("CV"):
        assert_equal(model.coef_path_[:, model.mse_path_.mean(axis=1).argmin()], model.coef_)
    else:
        assert_allclose(model.partial_fit(ROWS, TARGET).predict(ROWS), TARGET, atol=1e-4)


@pytest.mark.parametrize("name", ["absorb", "TwoStageLeastSquares"])
def test_version_2_files_with_inference_still_open(name):
    """Both absorb the town. They were fitted with noise that neither x nor z can explain."""
    model, rows = lw.load(VERSION_2 / f"{name}.npz"), ROWS.assign(z=[0.0, 0, 1, 1, 2, 2])
    assert_allclose(model.predict(ROWS), TARGET, rtol=1e-12)
    assert model.effects_["town"].levels.tolist() == ["Bath", "York"]
    assert_allclose(model.effects_["town"].values, [-2.5, 2.5], rtol=1e-12)
    # Squared errors of 12 on 3 degrees of freedom, and squares of 16 in x within the towns.
    assert_allclose(model.summary().stderr[-1], (12 / 3 / 16) ** 0.5, rtol=1e-12)
    noisy = np.add(TARGET, [1, 1, -2, -2, 1, 1])
    assert model.summary(rows, noisy, cov="HC0").stderr[-1] == pytest.approx(0.25)


def test_version_2_file_with_arrays_and_results_of_rows_still_opens():
    model, X = lw.load(VERSION_2 / "arrays.npz"), ROWS[["x"]].to_numpy()
    expected = RidgeCV([1, 10], store_cv_results=True, alpha_per_target=True)
    expected.fit(X, np.c_[TARGET, X])
    assert_allclose(model.predict(X), expected.predict(X), rtol=1e-12)
    assert_allclose(model.cv_results_, expected.cv_results_, rtol=1e-10)


@pytest.mark.filterwarnings("ignore::leastwise.BackendFallbackWarning")
def test_gpu_model_opens_without_cupy(rng, path):
    X, y = correlated(rng)
    model = lw.LinearRegression(backend="cupy").fit(X, y)
    lw.save(model, path)
    script = (
        "import sys; sys.modules['cupy'] = None; import leastwise as lw; "
        "print(lw.load(sys.argv[1]).predict([[1, 2, 3, 4]])[0])"
    )
    output = subprocess.check_output(
        [sys.executable, "-W", "error::UserWarning", "-c", script, path]
    )
    assert_allclose(float(output), model.coef_ @ [1, 2, 3, 4] + model.intercept_, rtol=1e-13)


def test_cut_off_damaged_and_foreign_files(path):
    whole = (VERSION_1 / "Digest.npz").read_bytes()
    np.savez(path, a=[1])
    contents = [b"", whole[:50], whole[:-30], whole.replace(b'"n_rows": 6', b'"n_rows": 7')]
    for content in [*contents, path.read_bytes(), b"x,y\n1,2\n", pickle.dumps([1])]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"not written by .*, or is cut off"):
            lw.load(path)
    with pytest.raises(FileNotFoundError):
        lw.load(path.with_name("missing"))


def test_newer_file(path):
    np.savez(path, leastwise=np.frombuffer(json.dumps({"version": 99}).encode(), np.uint8))
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        lw.load(path)


def test_failed_save_leaves_the_earlier_file(rng, path, monkeypatch):
    model = lw.LinearRegression().fit(*correlated(rng))
    path.write_text("earlier")

    def disk_full(file, **_):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez", disk_full)
    for item, error in (
        (model, OSError),
        (lw.GDRegressor(), NotFittedError),
        (make_pipeline(model), TypeError),
    ):
        with pytest.raises(error):
            lw.save(item, path)
    assert (path.read_text(), list(path.parent.iterdir())) == ("earlier", [path])


def test_any_flipped_bit_gives_the_same_model_or_an_error(rng, path):
    X, y = correlated(rng, 5, 600)
    lw.save(model := lw.Ridge().fit(X, y), path)
    whole = path.read_bytes()
    starts = [start for start in range(len(whole)) if whole[start : start + 2] == b"PK"]
    for place in {
        min(start + offset, len(whole) - 1) for start in starts for offset in range(0, 130, 3)
    }:
        damaged = bytearray(whole)
        damaged[place] ^= 1 << place % 8
        path.write_bytes(damaged)
        with suppress(ValueError):
            assert_equal(lw.load(path).predict(X), model.predict(X))


def test_a_version_1_digest_adds_to_new_ones():
    later = pd.DataFrame({"x": [1.0, 2], "town": ["Ayr", "York"]})
    digest = lw.load(VERSION_1 / "Digest.npz") + lw.digest(later, [0, 10])
    expected = lw.Ridge().fit(pd.concat([ROWS, later]), [*TARGET, 0, 10])
    assert_same_model(lw.Ridge().fit_digest(digest), expected)
