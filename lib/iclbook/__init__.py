"""The shared library of iclbook, an executable book on in-context learning."""
