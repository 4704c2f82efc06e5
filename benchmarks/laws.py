"""How often a law is recovered from noisy rows, beside Operon and PySR.

python -m benchmarks.laws [SET ...] [--tool law|auto|operon|pysr] [--shared FOLDER] [--seed N]
"""
