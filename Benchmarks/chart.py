"""Draws the CPU ratios as SVG."""

from collections.abc import Sequence
from html import escape

from cpu import Row

LEFT = 380
SCALE = 200
ROW_HEIGHT = 36
TOP = 56
CLIENTS = {
    "async": ("ordinary caller", "#e08a2e"),
    "loop": ("on the loop", "#1f6fb2"),
    "dhttp": ("dhttp", "#3d9960"),
    "Go": ("Go", "#999999"),
}


def text(x: float, y: float, content: str, anchor: str = "start", colour: str = "#222") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{escape(content)}</text>'


def draw(rows: Sequence[Row]) -> str:
    width = (
        LEFT + SCALE * max(1.5, *(row.ratio(client) for row in rows for client in CLIENTS if client in row.costs)) + 60
    )
    height = TOP + ROW_HEIGHT * len(rows) + 24
    parts = [text(12, 22, "Client CPU per request, as a multiple of the peer's. Shorter is better.")]
    shown = [CLIENTS[client] for client in CLIENTS if any(client in row.costs for row in rows)]
    parts += [text(LEFT + 110 * index, 44, f"■ {name}", colour=colour) for index, (name, colour) in enumerate(shown)]
    peer = LEFT + SCALE
    parts.append(f'<path d="M{peer} {TOP - 4}V{height - 22}" stroke="#999" stroke-dasharray="3"/>')
    parts.append(text(peer, height - 8, "the peer", "middle"))
    for index, row in enumerate(rows):
        top = TOP + index * ROW_HEIGHT
        parts.append(text(LEFT - 8, top + 18, f"{row.work.title} ({row.work.peer})", "end"))
        clients = [client for client in CLIENTS if client in row.costs]
        for offset, client in zip((0, 14) if len(clients) > 1 else (7,), clients):
            colour = CLIENTS[client][1]
            length = SCALE * row.ratio(client)
            parts.append(f'<rect x="{LEFT}" y="{top + offset}" width="{length:.0f}" height="12" fill="{colour}"/>')
            parts.append(text(LEFT + length + 4, top + offset + 11, f"{row.ratio(client):.2f}"))
    frame = f'xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" font-family="sans-serif" font-size="12"'
    return "\n".join([f"<svg {frame}>", '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
