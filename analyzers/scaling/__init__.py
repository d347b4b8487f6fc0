"""Empirical scaling models, after Geiß et al., "Extra-P: Insightful Automatic Performance Modeling".

`modeler.py` is the pipeline: `sample` (one value per point), `search` (formulas from `space`, weighed by `evidence`),
`switches`, and `pieces` (outliers and quality). `prediction`, `advice` and `findings` use its models.
"""
