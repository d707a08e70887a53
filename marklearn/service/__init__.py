"""A study folder as a service: Prefect's server and worker, and MLflow's server."""

POOL = "marklearn"
