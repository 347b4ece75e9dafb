"""The mathematics of the coefficients at given PDFs, in NumPy and SciPy."""
