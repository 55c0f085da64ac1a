"""Local regression that chooses its own dimension, degree and window. It is ours.

`regressor` is the scikit-learn estimator. Under it:

- `places` merges the rows, and `outliers` finds stray labels;
- `fits` and `neighbourhoods` make many local fits at once;
- `patches`, `trials` and `selection` choose, region by region;
- `prediction` answers a query by `estimates`, with `bridging` for a gap or an edge, and
  `sheets` for a query that lies off the manifold.
"""
