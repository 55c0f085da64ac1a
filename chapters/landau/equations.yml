# The numbered equations of arXiv:2608.28059. Those listed here assert nothing.
# The build fails unless every other one is covered by a claim.
count: 150
definitions:
  1: a task
  3: the sample complexity
  9: the context vector
  10: the training data
  11: the task pool
  12: a training context's vector
  13: the loss
  21: the three ratios
  22: a test context
  23: the test data
  24: a test context's vector
  25: the test error
  26: the two averages
  28: the annealing approximation
  30: the annealed flow
  34: the moments of the pool
  35: the matrix $E^{\rm tr}$ and $\gamma$
  37: the eigenvalues and modes of the pool
  40: the moments of the test tasks
  42: the matrix $E^{\rm te}$
  87: the map to be learned
  88: linear self-attention
  89: keys, queries and values
  92: the blocks of $M$ and $V$
  98: the vectors $\mathbf P$ and $\mathbf H$
  102: the fluctuation $\eta$
  111: the inverse context length
  113: the moments of the pool
  117: the Wishart matrix
  127: the matrix of gains
