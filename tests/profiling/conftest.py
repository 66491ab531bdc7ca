import numpy as np
import pytest

import imbauto
from imbauto.data.task import Task


@pytest.fixture
def make_task():
    def build_task(X, y, levels=None):
        X, (classes, y) = np.asarray(X, float), np.unique(y, return_inverse=True)
        names = tuple(map(str, range(X.shape[1])))
        levels = tuple(levels or [0] * X.shape[1])
        return Task(X, y, names, levels, classes, int(np.bincount(y).argmin()), np.arange(len(y)))

    return build_task


@pytest.fixture
def add_measure():

    def register_measure(name, compute, **options):
        imbauto.register(imbauto.MeasureSpec(name=name, summary="", compute=compute, **options))

    return register_measure
