"""Human evaluation as in the paper: batch export, rating import and summary statistics."""
