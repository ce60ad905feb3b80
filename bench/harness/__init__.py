# SPDX-License-Identifier: BSD-3-Clause
"""Runs the benchmark's drivers in turn, and makes tables and charts of what they measure."""
