geometry/paper_strata:
  check_apparent_slope:
    replace: (r * decades)
    by: decades
    hint: power of n
  check_filling_size:
    replace: alpha**2
    by: (alpha + 1) ** 2
    hint: Subtract the mean
