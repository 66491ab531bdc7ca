"""Fitted pipelines as sequences of stages, which predict without importing scikit-learn.

Each stage is a frozen dataclass of arrays. It maps a matrix of shape (rows, columns) to another
with `transform`, or to probabilities with `predict_proba` if it is the last. Stages return
column-major matrices and are fastest on them, since their loops vectorise across rows.
"""
