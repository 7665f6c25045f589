import pytest
from hypothesis import settings

from gpuperf.backends import discovery
from gpuperf.core.errors import UsageError

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--managed-memory",
        action="store_true",
        help="Also run the test that allocates managed memory on the GPU.",
    )


def pytest_collection_modifyitems(config, items):
    try:
        discovery.resolve("cuda")
        no_gpu = None
    except UsageError as error:
        no_gpu = str(error).partition(". ")[0]
    for item in items:
        if item.get_closest_marker("managed") and not config.getoption("--managed-memory"):
            item.add_marker(pytest.mark.skip(reason="managed memory needs --managed-memory"))
        elif item.get_closest_marker("gpu") and no_gpu:
            item.add_marker(pytest.mark.skip(reason=no_gpu))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(autouse=True)
def _fresh_contender_modules():
    """Contenders that keep state start each test without any."""
    from gpuperf.contenders import modules

    modules.execute_once.cache_clear()
