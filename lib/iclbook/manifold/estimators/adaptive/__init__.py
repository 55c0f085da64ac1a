"""Local regression that chooses its own dimension, degree and window. It is ours.

`places` merges the rows, `fits` and `neighbourhoods` make many local fits at once,
`patches` and `selection` choose, `prediction` and `bridging` predict, `outliers` finds
stray labels, and `regressor` is the scikit-learn estimator.
"""
