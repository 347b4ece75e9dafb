"""Pseudodata, tables and K-factors for future Drell-Yan measurements. See docs/projections.md."""
