"""Four ways to minimise the loss of Eq. 13. They agree to a relative 1e-5 at worst.

`gram` and `relaxation` factorise a matrix, for a run of nested training sets in ascending
order. That squares the problem's condition number, so above MAX_CONDITION they hand over
to `svd`. `iterative` stores no matrix at all.
"""

MAX_CONDITION = 1e10
