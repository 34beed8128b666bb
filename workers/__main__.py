"""`python -m workers worker SLOTS` or `python -m workers flower ADDRESS PORT`.

Celery's own command prefers a `workers` folder in the current directory, and loads 15 MB that a worker does not use.
"""

import sys

from orchestra.local.tuning import lasting_imports, tune_process


def main(role: str, *arguments: str) -> int:
    tune_process()
    with lasting_imports():
        if role == "worker":
            from gevent import monkey

            monkey.patch_all()  # before anything else imports what it patches
            from workers.service import run_worker

        from orchestra.cluster.transport.app import check_broker_access, make_app
        from orchestra.errors import OrchestraError
        from orchestra.local.launch import ProcessSettings
        from orchestra.local.standby import stand_by

    stand_by()
    settings = ProcessSettings.from_environment()
    settings.configure_logging()
    try:
        app = make_app(settings.redis_url)
        if role == "worker":
            check_broker_access(settings.redis_url)
            return run_worker(app, settings, slots=int(arguments[0]))
        from orchestra.web.server import serve

        serve(app, settings, address=arguments[0], port=int(arguments[1]))
    except OrchestraError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
