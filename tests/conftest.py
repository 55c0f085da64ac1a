import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    """Tests run side by side, one to a core."""
    import scipy.linalg  # noqa: F401 (only a loaded library can be limited)

    with threadpool_limits(1):
        yield
