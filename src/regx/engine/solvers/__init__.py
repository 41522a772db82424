"""Solvers for one penalised quadratic problem, and the certificate that checks their answers."""
