"""The report's figures, at the sizes at which a paper would print them."""
