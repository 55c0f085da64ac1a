"""The asymptotic formulas: d → ∞ at fixed τ, κ and α."""
