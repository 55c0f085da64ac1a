"""The comparator of Theorem 3: a transformer whose weights are written down, not trained."""

from iclbook.manifold.transformers.compiled.compiling import compile_estimator
from iclbook.manifold.transformers.compiled.grid_estimator import GridEstimator
from iclbook.manifold.transformers.compiled.network import Transformer
from iclbook.manifold.transformers.compiled.tangent_estimator import TangentEstimator

__all__ = ["GridEstimator", "TangentEstimator", "Transformer", "compile_estimator"]
