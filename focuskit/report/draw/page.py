"""A report as one HTML page. Its content security policy allows its own script and no request."""

import base64
import hashlib
from importlib.resources import files

import jinja2

import focuskit
from focuskit.report.draw import figures
from focuskit.report.draw.tables import shown_rows
from focuskit.results.document import Report

_ASSETS = files(__package__) / "assets"
_SCRIPTS = ("layers.js", "camera.js", "views.js", "sample.js", "browser.js", "figures.js")


def render(report: Report) -> str:
    """Give the text of the page."""
    script = "\n".join(map(_asset, _SCRIPTS))
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}  # and keys in their own order
    return environment.from_string(_asset("page.html")).render(
        report=report,
        browser=report.browser.model_dump(mode="json"),
        legend=figures.legend,
        draw_panels=figures.draw_panels,
        shown_rows=shown_rows,
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=focuskit.__version__,
    )


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")
