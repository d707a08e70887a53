"""A method for a study: list `my_method:Centroids` and `my_method:Plain` in train.methods."""

import numpy as np
from scipy.special import softmax

from marklearn.study.method import Method


class Centroids(Method):
    """The nearest class centroid, in which highlighted sentences count five times."""

    title = "Rationale centroids"
    twin = "my_method:Plain"

    def fit(self, train, validation):
        means = np.array([np.average(e.vectors, 0, 1 + 4 * e.is_rationale) for e in train])
        labels = np.array([example.label for example in train])
        self.centre = means.mean(axis=0)
        centroids = [means[labels == i].mean(axis=0) for i in range(len(self.classes))]
        directions = np.array(centroids) - self.centre
        self.directions = directions / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-12)

    def predict_proba(self, examples):
        means = np.array([example.vectors.mean(axis=0) for example in examples])
        return softmax((means - self.centre) @ self.directions.T, axis=1)


class Plain(Centroids):
    """The same without highlights: a method with no twin is given none."""

    title = "Plain centroids"
    twin = None
