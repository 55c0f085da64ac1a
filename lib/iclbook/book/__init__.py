"""Turning chapters into a site, and the helpers that chapters show results with."""
