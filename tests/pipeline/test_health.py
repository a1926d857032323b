import time

from keensight.pipeline.health import Health, LinkAdvice


def test_a_replay_that_waits_for_a_slow_answer_is_no_stale_camera():
    health = Health(stale_after=0.01)
    health.received(time.monotonic(), replaced_another=False)
    time.sleep(0.03)
    assert "Stale camera" in health.status(LinkAdvice())[1]
    assert "Stale camera" not in health.status(LinkAdvice(waits_for_answers=True))[1]
