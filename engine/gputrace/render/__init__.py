"""Renderers: results in, text or files out."""
