"""Small scikit-learn, XGBoost and LightGBM models, exported with their converters' defaults."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnx
import onnxmltools
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import (
    calibration,
    cluster,
    compose,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_selection,
    impute,
    linear_model,
    mixture,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone
from sklearn.pipeline import make_pipeline, make_union

from c_api import Array

FEATURES = 6
TRAINING_ROWS = 300
TEST_ROWS = 200
CATEGORICAL = [4, 5]


@dataclass
class Case:
    name: str
    estimator: Any
    x: Array  # Rows that it has not been trained on.

    def export(self) -> onnx.ModelProto:
        types = [("X", FloatTensorType([None, self.x.shape[1]]))]
        model: onnx.ModelProto
        if isinstance(self.estimator, xgboost.XGBModel):
            model = onnxmltools.convert_xgboost(self.estimator, initial_types=types)
        elif isinstance(self.estimator, lightgbm.LGBMModel):
            model = onnxmltools.convert_lightgbm(self.estimator, initial_types=types)
        else:
            model = skl2onnx.to_onnx(self.estimator, self.x[:1])
        return model


class Data:
    """Seeded features, of which the last two are small whole numbers, and targets of each kind."""

    def __init__(self) -> None:
        random = np.random.default_rng(0)
        rows = TRAINING_ROWS + TEST_ROWS
        x = random.normal(size=(rows, FEATURES)).astype(np.float32)
        x[:, CATEGORICAL] = random.integers(0, 6, (rows, len(CATEGORICAL)))
        signal = x[:, 0] + x[:, 1] * x[:, 2] + np.isin(x[:, 4], [1, 4]) - x[:, 3] / 2
        real = signal + random.normal(size=rows) / 4
        quarter = np.digitize(real, np.quantile(real, [0.25, 0.5, 0.75]))
        self.features: dict[str, Array] = {
            "float32": x,
            "float64": x.astype(np.float64),
            "int64": np.round(x * 3).astype(np.int64),
            "missing": np.where(random.random(x.shape) < 0.1, np.float32("nan"), x),
        }
        self.targets: dict[str, Array] = {
            "real": real,
            "reals": np.stack([real, x[:, 1] - real], axis=1),
            "2 classes": quarter // 2,
            "4 classes": quarter,
            "2 numbers": np.array([7, -3])[quarter // 2],
            "4 numbers": np.array([40, 10, -5, 20])[quarter],
            "2 strings": np.array(["yes", "no"])[quarter // 2],
            "4 strings": np.array(["low", "fair", "good", "top"])[quarter],
        }

    def train(self, estimator: Any, features: str, target: str, **options: Any) -> Case:
        x = self.features[features]
        np.random.seed(0)  # For the estimators that draw.
        fitted = clone(estimator).fit(
            x[:TRAINING_ROWS], self.targets[target][:TRAINING_ROWS], **options
        )
        description = " ".join(repr(estimator).split())
        if isinstance(estimator, xgboost.XGBModel):
            description = f"{type(estimator).__name__}({estimator.objective})"
        return Case(f"{description:.90}, {features}, {target}", fitted, x[TRAINING_ROWS:])


def classifiers() -> list[Any]:
    linear = linear_model.LogisticRegression()
    shallow = tree.DecisionTreeClassifier(max_depth=3)
    return [
        tree.DecisionTreeClassifier(),
        ensemble.RandomForestClassifier(9),
        ensemble.ExtraTreesClassifier(9),
        ensemble.GradientBoostingClassifier(n_estimators=9),
        ensemble.HistGradientBoostingClassifier(max_iter=9),
        ensemble.AdaBoostClassifier(n_estimators=5),
        ensemble.BaggingClassifier(n_estimators=3),
        ensemble.VotingClassifier(
            [("a", linear), ("b", shallow)], voting="soft", flatten_transform=False
        ),
        ensemble.StackingClassifier([("a", linear), ("b", shallow)], cv=2),
        linear,
        linear_model.SGDClassifier(loss="log_loss", alpha=0.1),
        linear_model.RidgeClassifier(),
        discriminant_analysis.LinearDiscriminantAnalysis(),
        svm.LinearSVC(),
        svm.SVC(),
        svm.SVC(probability=True),
        svm.SVC(kernel="poly", coef0=1, probability=True),
        svm.SVC(kernel="linear"),
        svm.NuSVC(kernel="linear"),
        naive_bayes.GaussianNB(),
        naive_bayes.BernoulliNB(),
        neighbors.KNeighborsClassifier(),
        neural_network.MLPClassifier([8], max_iter=20),
        multiclass.OneVsRestClassifier(linear),
        calibration.CalibratedClassifierCV(linear, cv=2),
        make_pipeline(preprocessing.StandardScaler(), decomposition.PCA(4), linear),
        lightgbm.LGBMClassifier(n_estimators=9, verbose=-1),
    ]


def regressors() -> list[Any]:
    return [
        tree.DecisionTreeRegressor(),
        ensemble.RandomForestRegressor(9),
        ensemble.GradientBoostingRegressor(n_estimators=9),
        ensemble.HistGradientBoostingRegressor(max_iter=9),
        ensemble.AdaBoostRegressor(n_estimators=5),
        linear_model.LinearRegression(),
        linear_model.Lasso(0.1),
        linear_model.BayesianRidge(),
        svm.LinearSVR(),
        svm.SVR(),
        svm.SVR(kernel="sigmoid", gamma=0.01),
        svm.NuSVR(kernel="poly", degree=2),
        neighbors.KNeighborsRegressor(),
        svm.OneClassSVM(),
        cluster.KMeans(3),
        mixture.GaussianMixture(2),
        xgboost.XGBRegressor(n_estimators=9),
        xgboost.XGBRFRegressor(n_estimators=9),
        lightgbm.LGBMRegressor(n_estimators=9, verbose=-1),
    ]


def transformers() -> list[Any]:
    one_hot = preprocessing.OneHotEncoder(sparse_output=False)
    return [
        preprocessing.StandardScaler(),
        preprocessing.MinMaxScaler(),
        preprocessing.MaxAbsScaler(),
        preprocessing.RobustScaler(),
        preprocessing.Normalizer("l1"),
        preprocessing.Normalizer("l2"),
        preprocessing.Binarizer(threshold=0.5),
        preprocessing.PolynomialFeatures(),
        preprocessing.KBinsDiscretizer(encode="onehot-dense"),
        feature_selection.SelectKBest(k=3),
        make_union(preprocessing.StandardScaler(), decomposition.TruncatedSVD(2)),
        compose.make_column_transformer(
            (preprocessing.StandardScaler(), [0, 2]), (one_hot, CATEGORICAL)
        ),
        compose.make_column_transformer((preprocessing.OrdinalEncoder(), CATEGORICAL)),
    ]


def cases() -> Iterator[Case]:
    data = Data()
    for estimator in classifiers():
        for target in ("2 numbers", "4 numbers", "2 strings", "4 strings"):
            yield data.train(estimator, "float32", target)
    for estimator in regressors():
        yield data.train(estimator, "float32", "real")
    for estimator in transformers():
        yield data.train(estimator, "float32", "4 classes")
    for estimator in (ensemble.RandomForestRegressor(9), linear_model.Ridge()):
        yield data.train(estimator, "float32", "reals")
    for features in ("float64", "int64"):
        yield data.train(ensemble.RandomForestRegressor(9), features, "real")
        yield data.train(ensemble.GradientBoostingClassifier(n_estimators=9), features, "4 numbers")
        yield data.train(linear_model.LogisticRegression(), features, "4 strings")
        yield data.train(preprocessing.StandardScaler(), features, "real")

    boosted = lightgbm.LGBMClassifier(n_estimators=9, min_data_per_group=5, verbose=-1)
    for target in ("2 classes", "4 classes"):
        yield data.train(boosted, "float32", target, categorical_feature=CATEGORICAL)
        for estimator in (
            boosted,
            xgboost.XGBClassifier(n_estimators=9),
            ensemble.HistGradientBoostingClassifier(max_iter=9),
            make_pipeline(impute.SimpleImputer(), linear_model.LogisticRegression()),
        ):
            yield data.train(estimator, "missing", target)


def large_ensembles(folder: Path) -> tuple[Array, list[Path]]:
    """10,000 rows of 30 features, and the files of regressors of 500 trees, which are made once."""
    random = np.random.default_rng(0)
    x, training = np.split(random.normal(size=(15_000, 30)).astype(np.float32), [10_000])
    target = np.sin(training @ random.normal(size=(30, 8)) / 4).sum(axis=1)
    estimators = {
        "xgboost": xgboost.XGBRegressor(n_estimators=500, learning_rate=0.05),
        "lightgbm": lightgbm.LGBMRegressor(n_estimators=500, verbose=-1),
        "random_forest": ensemble.RandomForestRegressor(
            500, max_features="sqrt", max_samples=1000, random_state=0
        ),
    }
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{name}.onnx" for name in estimators]
    for path, estimator in zip(paths, estimators.values(), strict=True):
        if not path.exists():
            onnx.save(Case(path.stem, estimator.fit(training, target), x).export(), path)
    return x, paths
