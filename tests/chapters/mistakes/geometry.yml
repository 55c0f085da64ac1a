geometry/aggregate_rate:
  check_price:
    replace: 1 + dim / (2 * smoothness)
    by: 1 + dim / smoothness
    hint: squared
