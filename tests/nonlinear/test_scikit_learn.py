import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import pyfnpca as fn


@parametrize_with_checks([fn.NonlinearFPCA(), fn.NFunNN(epochs=3)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_scores_feed_a_regression_in_a_grid_search():
    sample = fn.simulate_case(4, 240)
    pipeline = make_pipeline(fn.NonlinearFPCA(), LinearRegression())
    search = GridSearchCV(pipeline, {"nonlinearfpca__n_components": [1, 2]}, cv=2)
    search.fit(sample.observations, np.sum(sample.latent, axis=1))
    assert search.best_params_ == {"nonlinearfpca__n_components": 2}
    assert search.best_score_ > 0.9
