"""The comparator of Theorem 3: a transformer whose weights are written down, not trained."""

from iclbook.manifold.transformers.compiled.comparator import compile_estimator
from iclbook.manifold.transformers.compiled.estimator import GridEstimator
from iclbook.manifold.transformers.compiled.network import Transformer

__all__ = ["GridEstimator", "Transformer", "compile_estimator"]
