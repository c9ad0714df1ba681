from tests.workflow.conftest import load, write

__all__ = ["load", "write"]
