"""How far a computed array is from the true one."""

import numpy as np


def distance(a, b):
    return np.linalg.norm(a - b) / np.linalg.norm(b)
