"""The report of one run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hierax.errors import UsageError
from hierax.report import maps, plots
from hierax.report.animation import episode_gif
from hierax.report.page import Section, write_page
from hierax.report.wording import repeating_command, result_sentence
from hierax.runs.folder import RunFolder
from hierax.runs.pictures import Pictures


def write_run_report(folder: RunFolder, figure_format: str | None = None) -> Path:
    record, summary = folder.record(), folder.summary()
    if summary is None:
        raise UsageError(f"{folder.path} has no results yet. Run its command again first.")
    sections = []
    if rows := folder.rows():
        caption = f"Each point is {record['run_settings']['eval_episodes']} separate episodes."
        if 0 < (discovery := summary["discovery_steps"]) < summary["steps"]:
            caption += " The grey band is discovery."
        curves = plots.learning_curves(rows, discovery % summary["steps"])
        sections.append(Section("Learning", caption, curves))
    if pictures := folder.tree("pictures"):
        sections += picture_sections(pictures)
    facts = {name: value for name, value in summary.items() if name != "notes"}
    settings = record["run_settings"] | record["method_settings"] | record["versions"]
    sections += [
        Section("Repeat this run", code=repeating_command(record)),
        Section("Summary", record["spaces"], table=_table("measure", facts)),
        Section("Settings and versions", table=_table("setting", settings)),
    ]
    title = f"{summary['method']} on {summary['env']}"
    return write_page(
        folder.path, title, result_sentence(summary), summary["notes"], sections, figure_format
    )


def picture_sections(pictures: Pictures) -> Iterator[Section]:
    findings, on_map = pictures.findings, pictures.floor is not None
    placed = on_map or pictures.screen is not None
    where = "" if placed else " Visited states are laid out by their two main directions."
    if findings.marks or findings.edges is not None:
        yield Section("What it found", where.strip(), maps.structure(pictures))
    if pictures.option_values is not None:
        caption = "Each option's value, from dark to bright." + (
            " Arrows are its actions; it stops where there is none." if on_map else where
        )
        figure = maps.value_maps(
            pictures, pictures.option_values, pictures.option_names, pictures.option_actions
        )
        yield Section("Options", caption, figure)
    if pictures.features is not None and pictures.features.size:
        titles = [f"feature {index}" for index in range(pictures.features.shape[1])]
        caption = "The first columns of the representation that the options were made from."
        yield Section("Features", caption, maps.value_maps(pictures, pictures.features, titles))
    for title, values in findings.bars.items():
        yield Section(title, figure=plots.bars(values))
    if on_map:
        yield Section(
            "Coverage", "Visits in training. White cells had none.", maps.visit_map(pictures)
        )
    if pictures.cloud is not None:
        yield Section("Coverage", where.strip(), maps.visited_cloud(pictures))
    if animation := episode_gif(pictures):
        yield Section("An episode", "From the last evaluation.", gif=animation)


def _table(heading: str, values: dict[str, Any]) -> list[tuple[str, Any]]:
    shown = ((name, f"{v:.6g}" if isinstance(v, float) else v) for name, v in values.items())
    return [(heading, "value"), *shown]
