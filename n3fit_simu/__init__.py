"""Fits of PDFs together with new-physics parameters: the command and the engines."""

__version__ = "0.1.0"
