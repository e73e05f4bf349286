"""Print what `evaluate` measured, of one system or of several side by side."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import starmap
from typing import TYPE_CHECKING

from bonavox.cli.output import print_table, say

if TYPE_CHECKING:
    from bonavox.evaluation.comparison import Comparison, Difference
    from bonavox.evaluation.measures import Evaluation

_TITLES = {
    "sv_eer": "SV-EER: targets against strangers",
    "spf_eer": "SPF-EER: targets against spoofs",
    "sasv_eer": "SASV-EER: targets against both",
    "speaker_eer": "EER of the speaker score alone",
    "eer": "EER of the bona fide score alone",
    "target_accepted": "Targets accepted",
    "nontarget_accepted": "Strangers accepted",
    "bonafide_accepted": "Bona fide accepted",
    "spoof_accepted": "Spoofs accepted",
    "t_eer": "t-EER: verifier and detector in tandem",
}
_COSTS = {
    "min_dcf": "minDCF",
    "act_dcf": "actDCF",
    "cllr": "Cllr",
    "min_a_dcf": "min a-DCF",
    "min_t_dcf": "min t-DCF",
}
_SHORT_TITLES = {
    **_COSTS,
    **{name: name.upper() for name in ("eer", "far", "frr", "hter", "apcer", "bpcer", "iapar")},
    "trials": "Trials",
    "threshold": "Threshold",
    "detection_error": "Detection error",
}


def evaluation_fields(found: "Evaluation") -> dict[str, object]:
    return {
        **{name: rate.value for name, rate in found.rates.items()},
        **found.costs,
        **found.at_threshold,
        "intervals": {name: rate.interval for name, rate in found.rates.items() if rate.interval},
        "attacks": found.attacks,
        **found.knowledge,
        "trials": found.trials,
        "retries": found.retries,
    }


def comparison_fields(compared: "Comparison") -> Iterator[dict[str, object]]:
    for name, found, differences in zip(
        compared.names, compared.evaluations, compared.differences, strict=True
    ):
        against = {n: asdict(own) | {"verdict": own.verdict} for n, own in differences.items()}
        extra = {"against_first": against, "resampled": compared.resampled}
        yield {"name": name, **evaluation_fields(found), **extra}


def print_evaluation(found: "Evaluation") -> None:
    rows = [(_TITLES[name], str(rate)) for name, rate in found.rates.items()]
    figures = found.costs | found.at_threshold
    rows += [(_SHORT_TITLES[name], _shown(name, value)) for name, value in figures.items()]
    print_table(["Measure", "Value (95 % interval)"], rows)
    if groups := [*found.attacks.items(), *found.knowledge.items()]:
        say("")
        header = ["Attack", *(_SHORT_TITLES[name] for name in groups[0][1])]
        print_table(header, ([name, *starmap(_shown, values.items())] for name, values in groups))
    if found.retries:
        say(f"{found.retries} of {found.trials} trials were retries, and count as not accepted.")


def print_comparison(compared: "Comparison") -> None:
    first = compared.names[0]
    if len(compared.names) == 1:
        print_evaluation(compared.evaluations[0])
    else:
        columns = [
            dict(_cells(found, differences, first))
            for found, differences in zip(compared.evaluations, compared.differences, strict=True)
        ]
        # Measures keep their order, though not every system has each.
        order = [*_TITLES, *_SHORT_TITLES, "attacks", "retries"]
        rows = sorted(
            {row: None for own in columns for row in own}, key=lambda r: order.index(r[0])
        )
        print_table(
            ["Measure", *compared.names],
            ([row[1], *(own.get(row, "") for own in columns)] for row in rows),
        )
    if compared.resampled and any(rate.interval for rate in compared.evaluations[0].rates.values()):
        drawn = " and ".join(f"{count} {kind}" for kind, count in compared.resampled.items())
        say(f"The EERs' 95 % intervals come from resampling {drawn}.")
    if any(own.verdict == "unclear" for every in compared.differences for own in every.values()):
        say(f"Where it is unclear, these trials do not show a difference from {first}.")


def _cells(
    found: "Evaluation", differences: "dict[str, Difference]", first: str
) -> Iterator[tuple[tuple[str, str], str]]:
    """One system's column: for each row, its measure and title, and then the cell."""
    for name, rate in found.rates.items():
        yield (name, _TITLES[name]), _shown(name, rate.value) + _bounds(rate.interval, ".2f")
        if gap := differences.get(name):
            points = f"{100 * gap.value:+.3f}{_bounds(gap.interval, '+.2f')}"
            yield (name, f"  minus that of {first}"), points
            if gap.verdict:
                yield (name, "  verdict"), gap.verdict
    for name, value in (found.costs | found.at_threshold | {"trials": found.trials}).items():
        yield (name, _SHORT_TITLES[name]), _shown(name, value)
    for name, values in [*found.attacks.items(), *found.knowledge.items()]:
        yield ("attacks", f"EER against {name}"), _shown("eer", values["eer"])
    if found.retries:
        yield ("retries", "Retries"), str(found.retries)


def _bounds(interval: tuple[float, float] | None, form: str) -> str:
    return f" ({100 * interval[0]:{form}} to {100 * interval[1]:{form}})" if interval else ""


def _shown(name: str, value: float) -> str:
    if name in _COSTS:
        return f"{value:.5f}"
    if name == "trials":
        return f"{value:.0f}"
    return f"{value:g}" if name == "threshold" else f"{100 * value:.3f} %"
