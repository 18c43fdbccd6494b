import pytest

from longcast import triage_train
from longcast.simulation.testing import simulate_testing


@pytest.fixture(scope="session")
def study():
    return simulate_testing(300, seed=1)


@pytest.fixture(scope="session")
def trained(study):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("longcast._individual.triage.evaluation.OUTER_FOLDS", 4)
        return triage_train(study, jobs=1)
