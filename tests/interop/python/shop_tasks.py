"""The Celery application of test_celery.py."""

import os

from celery import Celery


def make_app(url):
    app = Celery("shop", broker=f"{url}/0", backend=f"{url}/1")

    @app.task(name="add", shared=False)
    def add(left, right):
        return left + right

    @app.task(name="total", shared=False)
    def total(numbers):
        return sum(numbers)

    @app.task(name="refuse", shared=False)
    def refuse(reason):
        raise ValueError(reason)

    @app.task(name="succeed_at", shared=False, bind=True, acks_late=True)
    def succeed_at(task, attempt):
        if task.request.retries < attempt:
            raise task.retry(countdown=0.05)
        return task.request.retries

    return app


if __name__ == "__main__":
    options = ["--concurrency=2", "--hostname=worker@shop", "--without-mingle", "--loglevel=info"]
    make_app(os.environ["REDIS_URL"]).worker_main(["worker", *options])
