"""The study file, and the plan that follows from it."""
