"""Koptan: a Kubernetes operator that turns a git push into a running app."""

__version__ = "0.3.0"
