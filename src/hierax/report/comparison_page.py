"""The report of a comparison."""

import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from hierax.report.page import Section, write_page
from hierax.report.plots import COLOURS, MEASURES, charts
from hierax.runs.comparison import Comparison
from hierax.runs.statistics import quartile_curves
from hierax.runs.sweep import Outcome

_DASHES = ("-", "--", ":", "-.")


def write_comparison_report(
    folder: Path,
    comparison: Comparison,
    figure_format: str | None = None,
    extra: Sequence[Section] = (),
) -> Path:
    by_env: dict[str, dict[str, list[Outcome]]] = {}
    for (env, label), seeds in comparison.groups().items():
        by_env.setdefault(env, {})[label] = seeds
    caption = (
        "IQM is the mean of the middle half of the seeds' last evaluations, with a bootstrap interval. "
        "A seed that fails or never arrives counts as infinite in the medians."
    )
    sections = [*extra, Section("Results", caption, table=comparison.table())]
    for env, methods in by_env.items():
        for unit in ("steps", "episodes"):
            caption = "Medians over seeds. The band holds the middle half: spread, not a confidence interval."
            sections.append(
                Section(f"{env}, by {unit}", caption, _curves(methods, comparison.measure, unit))
            )
    sections.append(Section("One run's report", code="hierax report FOLDER/METHOD/seed-N"))
    lead = " ".join(_verdict(comparison, env, methods) for env, methods in by_env.items())
    failures = [f"Failed: {failure}" for failure in comparison.failures]
    return write_page(
        folder, f"Comparison on {', '.join(by_env)}", lead, failures, sections, figure_format
    )


def _verdict(comparison: Comparison, env: str, methods: dict[str, list[Outcome]]) -> str:
    medians = {label: comparison.arrivals(seeds).median for label, seeds in methods.items()}
    first = min(medians, key=medians.__getitem__)
    goal = f"a {MEASURES[comparison.measure]} of {comparison.threshold:g}"
    if math.isinf(medians[first]):
        return f"On {env}, no method's median seed reaches {goal}."
    return f"On {env}, {first} is first to {goal}, at a median of {medians[first]:,.0f} steps."


def _curves(methods: dict[str, list[Outcome]], measure: str, unit: str) -> Figure:
    measures = list(dict.fromkeys([measure, "mean_return"]))
    figure, axes = charts(
        [MEASURES[name] for name in measures], unit, 3.2 + 0.22 * math.ceil(len(methods) / 3)
    )
    for panel, name in zip(axes, measures, strict=True):
        for index, seeds in enumerate(methods.values()):
            axis, (low, median, high) = quartile_curves([seed.curve for seed in seeds], name, unit)
            cycle, shade = divmod(index, len(COLOURS))
            panel.plot(axis, median, _DASHES[cycle % len(_DASHES)], color=COLOURS[shade])
            panel.fill_between(axis, low, high, color=COLOURS[shade], alpha=0.15, linewidth=0)
    labels = [label.replace("$", r"\$") for label in methods]
    figure.legend(
        axes[0].lines, labels, loc="outside lower center", ncols=3, frameon=False, fontsize=9
    )
    return figure
