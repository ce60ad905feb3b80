# SPDX-License-Identifier: BSD-3-Clause
"""Line charts as SVG, drawn by gnuplot."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .drivers import Failed
from .session import Figure, Session

Curves = Mapping[str, Mapping[int, Figure]]

# Okabe and Ito's colours, which the colour-blind can tell apart. Each has its own marker too.
COLOURS = ["#0072b2", "#56b4e9", "#009e73", "#cc79a7", "#e69f00", "#d55e00", "#999999", "#000000"]
MARKERS = [7, 5, 9, 11, 6, 4, 12, 2]
COLUMNS = 2


@dataclass(frozen=True)
class Panel:
    title: str
    x_label: str
    y_label: str
    curves: Curves
    ticks: Mapping[int, str]
    log_x: bool = True
    level: float | None = None  # where to draw a horizontal rule


def panel_script(panel: Panel, styles: Sequence[str]) -> list[str]:
    curves = {label: curve for label, curve in panel.curves.items() if curve}
    ticks = ", ".join(f'"{text}" {x}' for x, text in panel.ticks.items()).replace("%", "%%")
    first, last = min(panel.ticks), max(panel.ticks)
    values = [figure.median for curve in curves.values() for figure in curve.values()]
    values += [panel.level] if panel.level else []
    low, high = min(values) / 1.5, max(values) * 1.5
    steps = (1,) if high / low > 300 else (1, 2, 5) if high / low > 8 else (1, 1.5, 2, 3, 5, 7)
    marks = [step * 10.0**power for power in range(-3, 10) for step in steps]
    y_ticks = ", ".join(f'"{y:,.10g}" {y}' for y in marks if low <= y <= high)

    plots = [f"{panel.level} lc 'black' dt 2 notitle"] if panel.level else []
    data = []
    for label, curve in curves.items():
        style = styles.index(label) % len(COLOURS)
        look = f"lc '{COLOURS[style]}' pt {MARKERS[style]} ps 0.6 lw 1.5"
        plots.append(f"'-' with yerrorlines {look} title '{label}'")
        data += [f"{x} {y.median:g} {y.low:g} {y.high:g}" for x, y in curve.items()] + ["e"]
    return [
        f"set title '{panel.title}'; set xlabel '{panel.x_label}'; set ylabel '{panel.y_label}'",
        f"set logscale x; set xrange [{first / 1.4}:{last * 1.4}]"
        if panel.log_x
        else f"unset logscale x; set xrange [{first - 3}:{last + 3}]",
        f"set logscale y; set yrange [{low}:{high}]; set xtics ({ticks}); set ytics ({y_ticks})",
        f"plot {', '.join(plots)}",
        *data,
    ]


def draw(session: Session, name: str, panels: Sequence[Panel]) -> None:
    """Writes NAME.svg. A label has the same colour in each panel; bars span the quartiles."""
    panels = [panel for panel in panels if any(panel.curves.values())]
    if not panels:
        return
    if not shutil.which("gnuplot"):
        session.skip("the charts", "gnuplot is not installed")
        return
    columns = min(len(panels), COLUMNS)
    rows = -(-len(panels) // columns)
    styles = list(dict.fromkeys(label for panel in panels for label in panel.curves))
    script = [
        f"set terminal svg size {columns * 500},{rows * 420} font 'sans,12' noenhanced"
        " background 'white'",
        "set encoding utf8; set grid lc '#cccccc' dt 1; set border 3; set tics nomirror",
        "set errorbars 0; set key at graph 0,-0.22 top left Left reverse maxrows 3 samplen 2",
        "set lmargin 12; set rmargin 3; set bmargin 8",
        f"set multiplot layout {rows},{columns}",
    ]
    for panel in panels:
        script += panel_script(panel, styles)
    script.append("unset multiplot")
    done = subprocess.run(["gnuplot"], input="\n".join(script).encode(), capture_output=True)
    if done.returncode:
        raise Failed(f"gnuplot: {done.stderr.decode()}")
    session.charts.append(session.output / f"{name}.svg")
    session.charts[-1].write_bytes(done.stdout)
