"""A Celery application. As a script, it sends tasks to its worker and prints their results."""

import json
import os
import time

from celery import Celery

app = Celery("with_celery", broker=os.environ["BROKER"], backend="rpc://")
app.conf.worker_prefetch_multiplier = 1


@app.task(name="add")
def add(a, b):
    return a + b


@app.task(name="now")
def now():
    return time.time()


@app.task(name="flaky", bind=True)
def flaky(task):
    if task.request.retries < 2:
        raise task.retry(countdown=0.1)
    return task.request.retries


if __name__ == "__main__":
    # The worker holds these unacknowledged, so it gets the others only if its higher prefetch applies at once.
    for _ in range(3):
        add.apply_async((0, 0), countdown=3600)
    sent = time.time()
    waited = now.apply_async(countdown=1).get() - sent
    results = [add.delay(2, 3).get(), flaky.delay().get(), waited >= 1]
    print(json.dumps([*results, len(app.control.ping(limit=1, timeout=60))]))
