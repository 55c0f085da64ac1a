"""The formulas: for d → ∞ at fixed τ, κ and α, and in `finite_size` for a given d."""
