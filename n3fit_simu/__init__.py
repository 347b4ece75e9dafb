"""Fits of PDFs together with new-physics parameters: the command and the engines."""
