import pytest
from hypothesis import HealthCheck, settings

from cgl.benchmarks.phishing import PhishingBenchmark
from cgl.data.synthetic import synthetic_network

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def small_benchmark():
    return PhishingBenchmark(synthetic_network(phishing=60, normal=120, unlabelled=200))
