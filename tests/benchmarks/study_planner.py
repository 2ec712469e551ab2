"""The planner's choices and estimates against the truth."""

from statistics import median

import workloads
from rows_exact import count_for
from timing import measure

from symbayes.engine.integral import Integral
from symbayes.engine.planner import Job, proposals
from symbayes.engine.request import Request
from symbayes.models.carlson import carlson_integrand


def planner(seed):
    """Run every plausible plan of fresh problems, and compare with the planner's choice."""
    regrets, errors = [], []
    for shape in workloads.SHAPES:
        for repeat in range(3):
            problem = count_for(f"{seed} {repeat}", shape, 0.05)
            for core in Integral(carlson_integrand(*problem)).reduced.cores:
                chosen = Job(core, [()], Request()).plan
                if not 0.01 < chosen.seconds < 2:
                    continue
                rivals = [
                    p for p in proposals(core, [()], Request()) if p.seconds < 15 * chosen.seconds
                ]
                times = [measure(plan.run, bool, 10).seconds or 10 for plan in (chosen, *rivals)]
                regrets.append(times[0] / min(times))
                errors.append(times[0] / chosen.seconds)
    print(
        f"planner, {len(regrets)} problems: {sum(r > 2 for r in regrets)} choices over twice the "
        f"best (worst {max(regrets):.1f}); time / estimate from {min(errors):.2f} to "
        f"{max(errors):.2f}, median {median(errors):.2f}"
    )
