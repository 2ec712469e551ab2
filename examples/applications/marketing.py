"""Brand shares week by week, after Example 6.1 of Smith and Queen (1996).

All data here is simulated. A survey that records each buyer's type gives Z. After it, only weekly
sales are seen, and a promotion of the premium brand runs from week 7.
"""

import numpy

import symbayes as sb

TYPES = ["thrifty", "middling", "demanding"]
BRANDS = ["own label", "standard", "premium", "organic"]
# P(brand | type) before the promotion, and during it. Within a column the ratios do not change.
BEFORE = numpy.array([[0.60, 0.40, 0, 0], [0, 0.30, 0.70, 0], [0, 0, 0.35, 0.65]])
DURING = numpy.array([[0.84, 0.16, 0, 0], [0, 0.12, 0.88, 0], [0, 0, 0.44, 0.56]])
THETA = numpy.array([0.4, 0.4, 0.2])

rng = numpy.random.default_rng(1996)
survey = {
    kind: dict(zip(BRANDS, rng.multinomial(1000, chances), strict=True))
    for kind, chances in zip(TYPES, BEFORE, strict=True)
}
model = sb.FixedRatioModel(sb.z_from_survey(survey))
print("Simulated data. Z, estimated from the survey:", model.Z, sep="\n", end="\n\n")

sales = [rng.multinomial(200, THETA @ (BEFORE if week < 7 else DURING)) for week in range(1, 13)]
tracks = {
    "every week alike": model.track(sales),
    "last 3 weeks": model.track(sales, window=3),
    "lambda discounted by 1/2": model.track(sales, discount={"lambda": "1/2"}),
}
for name, track in tracks.items():
    print(f"log score {track.score(digits=4)}: {name}")
print("", tracks["last 3 weeks"].summary(3), sep="\n")
