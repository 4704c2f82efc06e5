"""Prediction intervals and the estimated prediction error, from held-out residuals."""
