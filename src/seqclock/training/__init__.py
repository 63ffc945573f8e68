"""Fitting, evaluation, calibration and association tests."""
