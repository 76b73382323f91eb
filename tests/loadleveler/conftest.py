from tests.loading.conftest import file

__all__ = ["file"]
