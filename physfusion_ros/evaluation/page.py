"""The evaluation as one HTML file that needs nothing else."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from html import escape
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from physfusion_ros.datasets.labels import Boxes
from physfusion_ros.evaluation.boxes import Found, average_precision, matches, reliability
from physfusion_ros.files import replacing
from physfusion_ros.sensing.geometry import Array
from physfusion_ros.sensing.images import read_picture

WORST, SHOWN_PX = 6, 960
RIGHT, FALSE, MISSED = (110, 210, 70), (60, 70, 255), (40, 190, 255)  # BGR
STYLE = """body{font:16px system-ui,sans-serif;max-width:70rem;margin:2rem auto;padding:0 1rem}
pre{overflow-x:auto;background:#f4f6f8;padding:1rem}img{max-width:100%}figure{margin:0}
section{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(28rem,100%),1fr));gap:1rem}"""


def _figure(caption: str, kind: str, data: bytes) -> str:
    image = f'<img alt="{escape(caption)}" src="data:image/{kind};base64,{b64encode(data).decode()}">'
    return f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"


def class_confusion(truth: Sequence[Boxes], found: Sequence[Found], classes: int) -> Array:
    """Label by answer, matched whatever the class. The last row is false boxes, the last column misses."""
    matrix = np.zeros((classes + 1, classes + 1), int)
    for labels, image in zip(truth, found, strict=True):
        matched = matches(
            Boxes(0 * labels.classes, labels.boxes), Found(0 * image.classes, image.boxes, image.scores)
        )
        np.add.at(matrix, (np.append(labels.classes, classes)[matched], image.classes), 1)
        matrix[:, classes] += np.bincount(
            np.delete(labels.classes, matched[matched >= 0]), minlength=classes + 1
        )
    return matrix


def _charts(
    truth: Sequence[Boxes], found: Sequence[Found], sure: Sequence[Found], names: Sequence[str], gates: Array
) -> Iterator[tuple[str, Figure]]:
    def chart(across: str, up: str) -> Figure:
        figure = Figure((6, 4.5), layout="constrained")
        figure.add_subplot(xlabel=across, ylabel=up)
        return figure

    scores, figure = average_precision(truth, found, len(names)), chart("recall", "precision")
    for n in np.flatnonzero(scores.labelled).tolist():
        figure.gca().plot(
            np.linspace(0, 1, 101), scores.curves[:, n], label=f" {names[n]} {scores.ap50[n]:.1f}"
        )
    figure.gca().legend(loc="lower left")
    yield "Precision against recall at IoU 0.5, with AP50", figure

    matrix, figure = class_confusion(truth, sure, len(names)), chart("detected as", "labelled as")
    figure.gca().imshow(matrix / np.maximum(matrix.sum(1, keepdims=True), 1), cmap="Blues", vmax=1.6)
    figure.gca().set_xticks(range(len(matrix)), [*names, "missed"], rotation=45, ha="right")
    figure.gca().set_yticks(range(len(matrix)), [*names, "nothing"])
    for row, column in np.argwhere(matrix):
        figure.gca().text(column, row, matrix[row, column], ha="center", va="center")
    yield "Confusion matrix at the threshold", figure

    figure = chart("score", "share of detections that are right")
    figure.gca().plot(*reliability(truth, found)[:2], "o-", (0, 1), (0, 1), "k:")
    yield "Reliability: on the dotted line, a score is a probability", figure

    if len(gates := gates[np.isfinite(gates).all(1)]):
        figure = chart("strength, dB", "gate")
        figure.colorbar(
            figure.gca().hexbin(*gates.T, gridsize=40, bins="log", mincnt=1), label="points", format="%g"
        )
        yield "The quality gate against the strength of a return", figure


def _worst(truth: Sequence[Boxes], sure: Sequence[Found], images: Sequence[Path]) -> Iterator[str]:
    matched = [matches(*pair) for pair in zip(truth, sure, strict=True)]
    errors = [
        ((x < 0).sum(), len(labels.boxes) - (x >= 0).sum()) for x, labels in zip(matched, truth, strict=True)
    ]
    for index in np.argsort(-np.sum(errors, axis=1), kind="stable")[:WORST]:
        picture, right = read_picture(images[index], SHOWN_PX), matched[index] >= 0
        scale = SHOWN_PX / picture.width
        image = cv2.resize(picture.pixels[..., ::-1], (SHOWN_PX, max(round(picture.height * scale), 1)))
        missed = np.delete(truth[index].boxes, matched[index][right], 0)
        for boxes, colour in (
            (sure[index].boxes[right], RIGHT),
            (sure[index].boxes[~right], FALSE),
            (missed, MISSED),
        ):
            for box in (boxes * scale).round().astype(int).tolist():
                cv2.rectangle(image, box[:2], box[2:], colour, 2)
        caption = "{}: {} false, {} missed".format(images[index].name, *errors[index])
        yield _figure(caption, "jpeg", cv2.imencode(".jpg", image)[1].tobytes())


def write_page(
    path: Path,
    lines: Sequence[str],
    truth: Sequence[Boxes],
    found: Sequence[Found],
    images: Sequence[Path],
    names: Sequence[str],
    threshold: float,
    gates: Array,
) -> None:
    """Write the printed `lines`, the charts and the worst frames."""
    sure, charts = [x[(x.scores >= threshold) & np.isin(x.classes, range(len(names)))] for x in found], []
    with rc_context({"text.parse_math": False}):
        for caption, figure in _charts(truth, found, sure, names, gates):
            figure.savefig(buffer := BytesIO(), format="png", dpi=120)
            charts.append(_figure(caption, "png", buffer.getvalue()))
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width">',
        f'<link rel="icon" href="data:,"><title>PhysFusion evaluation</title><style>{STYLE}</style>',
        "<h1>PhysFusion evaluation</h1><pre>",
        *map(escape, lines),
        "</pre><h2>Curves</h2><section>",
        *charts,
        "</section><h2>Worst frames</h2><p>Green is right, red is false, yellow is missed.</p><section>",
        *_worst(truth, sure, images),
        "</section></html>",
    ]
    with replacing(path) as draft:
        draft.write_text("\n".join(parts), encoding="utf-8")
