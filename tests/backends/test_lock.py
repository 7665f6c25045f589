import os
import threading
import uuid
from dataclasses import replace

import pytest

from gpuperf.backends import lock
from gpuperf.backends.discovery import host
from tests.helpers import jobs_for, supervise


@pytest.fixture
def cards(tmp_path, monkeypatch):
    """Two stand-ins for the cards of one machine."""
    monkeypatch.setattr(lock, "_LOCK_FOLDER", tmp_path)
    return [replace(host(), uuid=str(uuid.uuid4())) for _ in range(2)]


def test_jobs_get_a_card_each_and_a_third_waits(cards, capsys):
    got = []

    def third():
        with lock.exclusive(*cards) as card:
            got.append(card)

    with lock.exclusive(*cards) as first:
        with lock.exclusive(*cards) as second:
            (waiting := threading.Thread(target=third)).start()
            waiting.join(0.3)
            assert ([first, second], got) == (cards, [])
        waiting.join()
    assert got == [second]
    assert f"process {os.getpid()} of " in capsys.readouterr().err


def test_a_job_records_the_card_that_it_got(cards):
    (job,) = jobs_for("cpu", {"operation": "sgemm", "sizes": 8})
    with lock.exclusive(cards[0]):
        assert supervise(replace(job, device=cards[0], alternatives=(cards[1],))).device == cards[1]
