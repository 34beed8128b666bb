"""python -m benchmarks [NAME ...]: the median and range of each figure in docs/performance.md."""

import argparse
import os
import platform
import statistics
from functools import partial

from benchmarks import (
    cluster_rates,
    deferred,
    documents,
    forms,
    glossary,
    library,
    long_batch,
    one_process,
    quota,
    scopes,
    small_batch,
)

MEASURES = {
    "slots": cluster_rates.slots,
    "scale": cluster_rates.scale,
    "flat_out": cluster_rates.flat_out,
    "long_batch": long_batch.long_batch,
    "large_scenario": cluster_rates.large_scenario,
    "many_batches": cluster_rates.many_batches,
    "deferred": deferred.deferred,
    "token_quota": quota.token_quota,
    "fill": forms.fill,
    "long_pdf": documents.long_pdf,
    "records": one_process.records,
    "startup": one_process.startup,
    "small_batch": small_batch.small_batch,
    "each_document": scopes.each_document,
    "library_lookup": library.lookup,
    "glossary": glossary.reruns,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(MEASURES)}; default: all")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peer", metavar="PYTHON", help="an interpreter that has poincare-orchestra, for `records`")
    parser.add_argument("--curator", metavar="PYTHON", help="one that has bespokelabs-curator, for `flat_out`")
    parser.add_argument("--older", metavar="FOLDER", help="an older checkout to compare with")
    args = parser.parse_args()
    if unknown := set(args.names) - set(MEASURES):
        parser.error(f"no measure is named {', '.join(sorted(unknown))}")
    measures = MEASURES | {"records": partial(one_process.records, args.peer)}
    measures["flat_out"] = partial(cluster_rates.flat_out, args.curator, args.older)
    measures["small_batch"] = partial(small_batch.small_batch, args.older)
    measures["long_pdf"] = partial(documents.long_pdf, args.older)

    print(f"{os.cpu_count()} cores, Python {platform.python_version()}; medians of {args.runs} (least to most)")
    for name in args.names or MEASURES:
        print(f"\n{name}: {MEASURES[name].__doc__}", flush=True)
        runs = [measures[name]() for _ in range(args.runs)]
        for label in runs[0]:
            values = [run[label] for run in runs]
            print(f"  {label:58}{statistics.median(values):9.2f}  ({min(values):.2f} to {max(values):.2f})", flush=True)


if __name__ == "__main__":
    main()
