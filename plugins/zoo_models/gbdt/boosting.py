"""Growing trees with LightGBM, and copying them into a `Forest`."""

from typing import Any

import lightgbm
import numpy as np

from zoo.graph.trees import Forest, Node


class Booster:
    """Grows forests on one table of features, which is binned once."""

    def __init__(self, table: np.ndarray, min_leaf: int, seed: int) -> None:
        self.parameters: dict[str, Any] = {
            "min_data_in_leaf": max(min_leaf, 1),
            "extra_trees": True,
            "feature_fraction": 0.45,
            "max_bin": 63,
            "feature_pre_filter": False,
            "seed": seed,
            "num_threads": 1,  # other members train beside it, and tables of this size gain little from more
            "force_col_wise": True,
            "verbose": -1,
        }
        self.data = lightgbm.Dataset(table, np.zeros(len(table)), params=self.parameters).construct()

    def grow(self, forest: Forest, wanted: np.ndarray, level: float | None, rate: float, trees: int) -> None:
        """Fill the forest with trees for this quantile level, or without one for the mean."""
        objective = {"objective": "quantile", "alpha": level} if level else {"objective": "l2"}
        sizes = {"num_leaves": forest.leaves, "max_depth": forest.depth, "learning_rate": rate}
        grown = lightgbm.train(self.parameters | objective | sizes, self.data.set_label(wanted), trees)
        forest.set_trees([_nodes(tree["tree_structure"]) for tree in grown.dump_model()["tree_info"]])


def _nodes(root: dict[str, Any]) -> list[Node]:
    """Breadth first, so that each right child follows its left one."""
    found, nodes = [root], []
    for node in found:
        if "leaf_value" in node:
            nodes.append(Node(value=node["leaf_value"]))
        else:
            nodes.append(Node(node["split_feature"], _rounded_down(node["threshold"]), len(found)))
            found += [node["left_child"], node["right_child"]]
    return nodes


def _rounded_down(threshold: float) -> float:
    """To float32, so that every float32 value falls on the same side as before."""
    rounded = np.float32(threshold)
    return float(rounded if float(rounded) <= threshold else np.nextafter(rounded, np.float32(-np.inf)))
