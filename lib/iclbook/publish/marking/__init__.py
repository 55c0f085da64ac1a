"""`iclbook mark`: handed-in notebooks, put to the book's own checks."""
