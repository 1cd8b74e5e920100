"""Shows the rows of a benchmark as a table and as a chart."""

import statistics
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from peers.comparison import HEXRUN, Row
from peers.peer import PEERS

TITLES = {name: peer.title for name, peer in PEERS.items()} | {HEXRUN: "Hexrun"}


def heading(runtimes: list[str]) -> str:
    cells = ["Model", "Threads", *(TITLES[name] for name in runtimes), "Lead", "GFLOP/s"]
    return f"| {' | '.join(cells)} |\n|{'---|' * len(cells)}"


def line(row: Row, runtimes: list[str], peak_gflops: float | None) -> str:
    """The rate counts a direct convolution's arithmetic, so Winograd's can pass the peak."""
    cells = [row.model.replace("|", r"\|"), str(row.threads)]
    for name in runtimes:
        one = row.figures.get(name)
        cells.append(
            f"{one.ms:.2f} ({one.ready_ms:.0f}, {one.mb:.0f})" if one else row.faults[name]
        )
    lead = row.lead()
    if lead is None:
        return f"| {' | '.join(cells)} | | |"
    gflops = 2e-6 * row.macs / row.figures[HEXRUN].ms
    share = f" ({gflops / row.threads / peak_gflops:.0%} of peak)" if peak_gflops else ""
    return f"| {' | '.join(cells)} | {lead:.2f} | {gflops:.0f}{share} |"


def summary(rows: list[Row]) -> str:
    leads = [lead for row in rows if (lead := row.lead()) is not None]
    if len(leads) < len(rows):
        return "Some rows have no lead: Hexrun or every peer failed there, or gave another output."
    mean = statistics.geometric_mean(leads)
    return f"The lead's geometric mean is {mean:.2f}; its least is {min(leads):.2f}."


def draw(rows: list[Row], runtimes: list[str], path: Path) -> None:
    """A dot for each peer, at its time over Hexrun's."""
    matplotlib.rcParams.update({"svg.fonttype": "none", "text.parse_math": False})
    timed = [row for row in rows if HEXRUN in row.figures]
    figure = Figure(figsize=(8, 1.3 + 0.28 * len(timed)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(1, color="black", label=TITLES[HEXRUN])
    for name, marker in zip(runtimes[:-1], "os^DvPX", strict=False):
        places = [place for place, row in enumerate(timed) if name in row.figures]
        ratios = [timed[i].figures[name].ms / timed[i].figures[HEXRUN].ms for i in places]
        axes.scatter(ratios, places, marker=marker, label=TITLES[name])
    axes.set_yticks(range(len(timed)), [f"{row.model}, {row.threads} thr." for row in timed])
    axes.invert_yaxis()
    axes.set_xlabel("Time over Hexrun's: further right is slower")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=len(runtimes), frameon=False)
    figure.savefig(path)
