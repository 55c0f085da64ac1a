"""Local regression that chooses its own dimension, degree and window. It is ours.

`regressor` is the scikit-learn estimator. It merges the rows into the points of a `design`,
sets `outliers` aside, and makes its `selection` region by region. `prediction` answers the
queries, and `fits` serves them all.
"""
