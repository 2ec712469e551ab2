"""First reported symptoms, after Example 6.2 of Smith and Queen (1996).

All data here is simulated, and the conditions and their symptoms are invented. A patient meets
pollutants at random, and reports the symptom of the first to which her condition is susceptible.
"""

import numpy

import symbayes as sb

SUSCEPTIBLE = {
    "skin": {"eczema": 1, "headache": 1},
    "vascular": {"headache": 1, "dizziness": 1, "dyspnea": 1},
    "lung": {"dyspnea": 1, "cough": 1},
}
EXPOSURE = {"eczema": 0.1, "headache": 0.3, "dizziness": 0.2, "dyspnea": 0.25, "cough": 0.15}

rng = numpy.random.default_rng(1996)
counts = dict.fromkeys(EXPOSURE, 0)
for condition in rng.choice(list(SUSCEPTIBLE), 300, p=[0.3, 0.5, 0.2]):
    exposures = iter(lambda: rng.choice(list(EXPOSURE), p=list(EXPOSURE.values())), None)
    counts[next(symptom for symptom in exposures if symptom in SUSCEPTIBLE[condition])] += 1
print(f"Simulated data: {counts}\n")

# pi is the chance that a patient's first exposure is one to which she is susceptible.
chances = {"all equal": [1, 1, 1], "as simulated": [0.4, 0.75, 0.4], "reversed": [0.7, 0.6, 0.7]}
candidates = sb.Candidates(
    {name: sb.z_from_shelf(SUSCEPTIBLE, pi) for name, pi in chances.items()}, counts
)
print(candidates.summary(3), end="\n\n")
print(candidates.posteriors["as simulated"].mean("p", digits=3))
