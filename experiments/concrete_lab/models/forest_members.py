"""Scikit-learn's trees with a faster `get_params`, for use as a forest's `estimator`.

A forest calls `get_params` five times for each tree, and the inherited method inspects the constructor's
signature each time. On a few hundred rows that is a quarter of the fit.
"""

from typing import Any

from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from concrete_lab.models.sklearn_adapter import get_parameter_names


class ForestDecisionTree(DecisionTreeRegressor):
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in get_parameter_names("sklearn.tree.DecisionTreeRegressor")
        }


class ForestExtraTree(ExtraTreeRegressor):
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in get_parameter_names("sklearn.tree.ExtraTreeRegressor")}


FOREST_TREES = {DecisionTreeRegressor: ForestDecisionTree, ExtraTreeRegressor: ForestExtraTree}
