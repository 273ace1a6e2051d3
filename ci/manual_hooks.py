"""MkDocs hooks, which add the pages at the checkout's root and let search work without a server."""

import json
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parent.parent
ROOT_PAGES = {
    "index.md": "README.md",
    "CHANGELOG.md": "CHANGELOG.md",
    "CONTRIBUTING.md": "CONTRIBUTING.md",
}
# The theme fetches a script of this name from the network, unless the site brings its own.
SEARCH_SCRIPT = "iframe-worker.js"
# A page that is opened from a file may start a worker from a blob, but not from another file.
WORKER_FROM_BLOB = """
if (location.protocol === "file:") {
  const source = URL.createObjectURL(new Blob([%s]));
  window.Worker = class extends Worker { constructor() { super(source); } };
}
"""


def on_config(config):
    config.extra["polyfills"] = [SEARCH_SCRIPT]


def on_files(files, config):
    for name, source in ROOT_PAGES.items():
        text = (ROOT / source).read_text(encoding="utf-8").replace("](docs/", "](")
        files.append(File.generated(config, name, content=text))
    (worker,) = (
        file for file in files if "/workers/search." in file.src_uri and file.is_javascript()
    )
    script = WORKER_FROM_BLOB % json.dumps(worker.content_string)
    files.append(File.generated(config, SEARCH_SCRIPT, content=script))


def on_page_markdown(markdown, **_):
    """The site has one folder for pages that the checkout has in two."""
    for name in ROOT_PAGES:
        markdown = markdown.replace(f"](../{name}", f"]({name}")
    return markdown
