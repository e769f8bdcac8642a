"""Features, transformers and selection, verified against scikit-learn, statsmodels and closed forms."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from statsmodels.tools import eval_measures

from concrete_lab.config.schema.dataset import Recipe
from concrete_lab.config.schema.preprocessing import OutlierConfig, PreprocessingConfig
from concrete_lab.data.features import FeatureSet, compute_physical_features
from concrete_lab.data.loading.loader import load_dataset
from concrete_lab.errors import InputError
from concrete_lab.preprocessing.stepwise_selection import select_stepwise
from concrete_lab.preprocessing.transformers import MatrixEncoder, WinsorizeAndSelect, find_outliers
from support.spreadsheets import load_dataset_from_text, write_clean_table


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return load_dataset(Recipe(**write_clean_table(tmp_path_factory.mktemp("table") / "mixes.csv")))


def test_physical_features_match_closed_forms(tmp_path):
    materials = ["cement", "fly_ash", "water", "fine", "coarse", "recycled_coarse", "superplasticizer"]
    text = f"{','.join(materials)},age,fc\n315,115,172,720,750,250,4.4,28,40\n"
    dataset = load_dataset_from_text(
        tmp_path, text, constituents={name: name for name in materials}, age="age"
    )
    expected = {
        "water_cement": 172 / 315, "water_binder": 0.4, "binder": 430, "fly_ash_share": 115 / 430,
        "recycled_coarse_share": 0.25, "aggregate_binder": 4, "sand_ratio": 720 / 1720,
        "admixture_dosage": 4.4 / 430, "paste_volume": 0.1 + 0.05 + 0.172 + 0.004, "log_age": np.log(28),
    }  # fmt: skip
    actual = {name: values[0] for name, values in compute_physical_features(dataset).items()}
    assert actual == pytest.approx(expected)


def test_derived_features_can_reference_each_other(dataset):
    derived = {"lean": "sand / binder", "twice": "2 * lean"}
    selected = FeatureSet.from_selection(dataset, ["twice", "age"], derived).transform(dataset)
    assert_allclose(selected.values[:, 0], 2 * dataset.to_dict()["sand"] / dataset.values[:, :4].sum(axis=1))


@pytest.mark.parametrize(
    ("selection", "formulas"), [(["strength"], {}), ("raw", {"leak": "strength * 2"}), (["cemnt"], {})]
)
def test_feature_set_rejects_target_and_unknown_columns(dataset, selection, formulas):
    with pytest.raises(InputError, match=r"is the target|unknown column"):
        FeatureSet.from_selection(dataset, selection, formulas)


@pytest.mark.parametrize("impute", ["median", "mean"])
@pytest.mark.parametrize(("scale", "scaler"), [("standard", StandardScaler), ("minmax", MinMaxScaler)])
def test_encoder_matches_sklearn_imputer_and_scaler(dataset, impute, scale, scaler):
    is_missing = np.random.default_rng(0).random(dataset.values.shape) < 0.1
    dataset = replace(dataset, values=np.where(is_missing, np.nan, dataset.values))
    train, test = dataset.take(np.arange(80)), dataset.take(np.arange(80, 120))
    expected = (
        make_pipeline(SimpleImputer(strategy=impute), scaler()).fit(train.values).transform(test.values)
    )
    assert_allclose(MatrixEncoder.fit(train, impute, scale).transform(test), expected, atol=1e-12)


def test_encoder_maps_unseen_category_to_zeros(tmp_path):
    dataset = load_dataset_from_text(
        tmp_path, "cement,water,k,fc\n1,2,a,3\n1,2,b,3\n1,2,c,3\n1,2,,3\n", descriptors="k"
    )
    encoder = MatrixEncoder.fit(dataset.take(np.arange(2)), None, None)
    assert encoder.names[2:] == ("k=a", "k=b")
    assert encoder.transform(dataset)[:, 2:].tolist() == [[1, 0], [0, 1], [0, 0], [0, 0]]


# The quartiles are 330 and 390, so the IQR fence is 480. The mean is 405 and the standard deviation 158.
@pytest.mark.parametrize(
    ("config", "expected"),
    [(OutlierConfig(method="iqr"), [11, 12]), (OutlierConfig(method="sigma", columns=["cement"]), [12])],
)
def test_find_outliers_flags_rows_outside_fences(tmp_path, config, expected):
    cement = [300, 310, 320, 330, 340, 350, 360, 370, 380, 390, 400, 510, 900]
    text = "cement,water,fc\n" + "".join(f"{mass},{170 + (mass == 300)},40\n" for mass in cement)
    assert np.flatnonzero(find_outliers(load_dataset_from_text(tmp_path, text), config)).tolist() == expected


def test_winsorize_clips_test_rows_at_training_quantiles(dataset):
    train, test = dataset.take(np.arange(60)), dataset.take(np.arange(60, 120))
    transformer = WinsorizeAndSelect.fit(train, PreprocessingConfig(winsorize={"lower": 0.1, "upper": 0.9}))
    assert_array_equal(
        transformer.transform(test).values, test.values.clip(*np.quantile(train.values, [0.1, 0.9], axis=0))
    )


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic"])
@pytest.mark.parametrize("seed", range(4))
def test_stepwise_selection_matches_statsmodels_criteria(criterion, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(25, 6)) @ (np.eye(6) + rng.normal(0, 0.3, (6, 6)))
    target = matrix @ [2, 0, 0.4, 0, 0.25, 0] + rng.normal(size=25)

    def compute_criterion(features):
        fitted = sm.OLS(target, sm.add_constant(matrix[:, sorted(features)])).fit()
        return getattr(eval_measures, criterion)(fitted.llf, 25, len(features) + 2)

    current, best = None, set(range(6))
    while best != current:
        current = best
        best = min(
            [current, *filter(None, (current ^ {feature} for feature in range(6)))], key=compute_criterion
        )
    assert select_stepwise(matrix, target, np.arange(6), criterion) == sorted(best)


def test_regression_terms_match_statsmodels(dataset):
    transformer = WinsorizeAndSelect.fit(dataset, PreprocessingConfig(select="bic"))
    selected = transformer.transform(dataset)
    fitted = sm.OLS(dataset.target, sm.add_constant(selected.values)).fit()
    assert [term.name for term in transformer.terms] == ["intercept", *selected.column_names]
    assert {"water", "age"} <= set(selected.column_names) < set(dataset.column_names)
    actual = [[term.coefficient, term.standard_error, term.p_value] for term in transformer.terms]
    assert_allclose(actual, np.column_stack([fitted.params, fitted.bse, fitted.pvalues]), rtol=1e-6)
