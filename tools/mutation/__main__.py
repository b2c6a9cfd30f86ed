"""Mark every mutant of the solutions, and print the tally that docs/checking.md shows."""

import argparse
import sys
from collections import Counter, defaultdict

from tools.mutation import accounts, edits, oracle, trials

COLUMNS = (
    "Mutants",
    "Change behaviour",
    "Of those, failed",
    "Harmless, but failed",
    "Causes named",
    "Of those, true",
    "Not testable",
)


def counts(result):
    changes, failed = result.changes_behaviour, result.is_wrong
    happened = ([result], [changes], [changes and failed], [failed and not changes])
    true = [claim for claim in result.claims if claim[-1]]
    unknown = [claim for claim in result.claims if claim[-1] is None]
    listed = (*(list(filter(None, each)) for each in happened), result.claims, true, unknown)
    amounts = map(len, listed)
    return Counter(dict(zip(COLUMNS, amounts, strict=True)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exercises", nargs="*", metavar="EXERCISE", help="default: all")
    parser.add_argument("--verbose", action="store_true", help="print every verdict")
    parser.add_argument("--sample", type=int, help="mutants for each exercise; default: all")
    parser.add_argument("--two-edits", action="store_true", help="draw mutants with two edits")
    parser.add_argument("--seed", default="", help="any word, for another sample")
    options = parser.parse_args()
    if unknown := set(options.exercises) - set(oracle.JUDGED):
        parser.error(f"the oracle judges no exercise {min(unknown)}")
    if oracle.COMPILER is None:
        parser.error("the oracle needs Linux and g++ 12 or later")
    tally, complaints, judged = defaultdict(Counter), [], defaultdict(list)
    draw = edits.with_two_edits if options.two_edits else edits.sample
    for exercise in options.exercises or oracle.JUDGED:
        for result in trials.results(exercise, draw(exercise, options.sample, options.seed)):
            tally[result.mutant.kind] += counts(result)
            judged[accounts.family_of(exercise)] += filter(None, [result.account])
            own = [f"COMPLAINT {result.mutant}\n  {each}" for each in result.complaints()]
            complaints += own
            for line in (
                [f"== {result.mutant}\n{result.verdict.text}\n{result.account}", *own]
                if options.verbose
                else own
            ):
                print(line, flush=True)
    rows = {kind: tally[kind] for kind in edits.RULES} | {"all": sum(tally.values(), Counter())}
    print("| Edit |", " | ".join(COLUMNS), "|\n|---|" + "---:|" * len(COLUMNS))
    for kind, row in rows.items():
        print(f"| {kind} |", " | ".join(str(row[column]) for column in COLUMNS), "|")
    print("", *accounts.table(judged), sep="\n")
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
