"""Prints how many planted faults the monitors find, their false alarms, and their speed."""

import argparse

from benchmarks.monitors import accuracy, pipelines, schedules, speed

SIMULATORS = {"schedules": schedules.simulate, "pipelines": pipelines.simulate}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=1500, help="tables for each simulator")
    parser.add_argument("--seed", type=int, default=2029)
    parser.add_argument("--size", default="100000", help="tables in the catalog that is timed")
    parser.add_argument("--only", choices=[*SIMULATORS, "speed"])
    options = parser.parse_args()
    for name, simulate in SIMULATORS.items():
        if options.only in (None, name):
            print(f"{name}: {options.tables:,} tables, seed {options.seed}")
            accuracy.show(accuracy.measure(simulate, options.seed, options.tables))
            print(flush=True)
    if options.only in (None, "speed"):
        speed.main(["--size", options.size])


if __name__ == "__main__":
    main()
