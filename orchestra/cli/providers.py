"""The `providers` command: check them before a batch, or try a cooling one again."""

from __future__ import annotations

import argparse
import json

from orchestra.cli.access import Commands, add_command, open_cluster, printable, say
from orchestra.cli.options import add_provider_options, providers_from
from orchestra.errors import InputError


def register(commands: Commands) -> None:
    parser = add_command(
        commands, "providers", run, "check each provider with a small call, or probe a cooling one now"
    )
    parser.add_argument("action", choices=["check", "probe"])
    parser.add_argument("name", metavar="NAME", nargs="?", help="one provider (default: all)")
    add_provider_options(parser)
    parser.add_argument("--dry-run", action="store_true", help="only say what the check may cost")
    parser.add_argument("--json", action="store_true", help="print the check's findings as JSON")


def run(args: argparse.Namespace) -> int:
    return _check(args) if args.action == "check" else _probe(args)


def _check(args: argparse.Namespace) -> int:
    from dataclasses import asdict
    from multiprocessing.pool import ThreadPool  # its threads do not hold up a Ctrl-C

    from orchestra.cluster.client.provider_check import ProviderCheck

    if not (configs := providers_from(args)):
        raise InputError(
            "there are no providers to check: pass --providers FILE or --model, or set ORCHESTRA_PROVIDERS"
        )
    if not (checks := [ProviderCheck(config) for config in configs if args.name in (None, config.name)]):
        raise InputError(f"no provider is named {args.name!r}; there are: {', '.join(each.name for each in configs)}")
    costs = (f"{check.config.name} {_dollars(check.most_usd)}" for check in checks)
    say(f"One small call to each provider, or two if it rejects a schema or tools. At most: {', '.join(costs)}.")
    if args.dry_run:
        return 0
    reports = []
    with ThreadPool(min(len(checks), 16)) as pool:
        for check in pool.imap(ProviderCheck.run, checks):
            named = {"name": check.config.name, "model": check.config.model, "cost_usd": check.spent_usd}
            reports.append(named | {"findings": list(map(asdict, check.findings))})
            if not args.json:
                lines = [f"{check.config.name} ({check.config.model}), spent {_dollars(check.spent_usd)}"]
                for finding in check.findings:
                    lines.append(f"  {finding.level:<9}{finding.topic:<11}{finding.text}")
                    lines += [f"{'':22}{finding.remedy}."] * bool(finding.remedy)
                print(printable("\n".join(lines)), flush=True)
    if args.json:
        print(json.dumps(reports, indent=2))
    return int(any(finding.level == "failed" for check in checks for finding in check.findings))


def _dollars(amount: float | None) -> str:
    return "an unknown amount" if amount is None else f"${amount:.5f}"


def _probe(args: argparse.Namespace) -> int:
    from orchestra.cluster.client.upkeep import probe

    with open_cluster(args) as (store, _):
        probed = probe(store, args.name)
    if probed:
        say(f"The next call for {' and '.join(probed)} goes at once, as a trial. `orchestra status` shows how it went.")
    else:
        say(f"{args.name} is not cooling or parked." if args.name else "No provider is cooling or parked.")
    return 0
