"""`celery -A workers`, without Celery's habit of preferring a `workers` folder in the current directory."""

import sys

from celery import maybe_patch_concurrency


def main(arguments: list[str]) -> None:
    from workers.app import app, settings

    settings.configure_logging()
    if arguments[0] == "flower":
        from workers.dashboard.server import serve

        given = dict(argument.split("=", 1) for argument in arguments[1:])
        serve(app, settings.redis_url, given["--address"], int(given["--port"]))
    else:
        from celery.bin.celery import celery

        from workers.service import install_worker

        celery(["--quiet", "-A", "workers.app:app", *arguments, *install_worker(app, settings)])


if __name__ == "__main__":
    # gevent must patch the standard library before anything else imports it.
    maybe_patch_concurrency()
    from orchestra.errors import OrchestraError

    try:
        main(sys.argv[1:])
    except OrchestraError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
