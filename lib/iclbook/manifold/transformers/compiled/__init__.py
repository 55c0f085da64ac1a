"""The comparators of Theorem 3: transformers whose weights are written down, not trained."""

from iclbook.manifold.transformers.compiled.circuit import Circuit
from iclbook.manifold.transformers.compiled.estimator import compile_estimator
from iclbook.manifold.transformers.compiled.grid import GridEstimator
from iclbook.manifold.transformers.compiled.network import Transformer
from iclbook.manifold.transformers.compiled.tangent import TangentEstimator

__all__ = [
    "Circuit",
    "GridEstimator",
    "TangentEstimator",
    "Transformer",
    "compile_estimator",
]
