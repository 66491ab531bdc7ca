"""RIPPER (Cohen 1995), with rule growing compiled by Numba."""
