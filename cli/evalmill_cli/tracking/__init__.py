"""`--track`: scores against the training step, in MLflow or in Weights & Biases."""
