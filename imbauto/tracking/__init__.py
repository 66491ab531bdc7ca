"""Log runs to MLflow, and read them back. No other package imports mlflow."""
