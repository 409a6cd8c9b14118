from tests.harness.validators.conftest import grader, sandbox  # noqa: F401
