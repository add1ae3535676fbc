"""scikit-learn estimators: weighted models, column selectors and treelets."""
