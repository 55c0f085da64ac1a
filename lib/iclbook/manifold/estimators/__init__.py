"""Algorithm 1 and its rivals. They see arrays only, never how those were drawn."""
