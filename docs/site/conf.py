"""Sphinx's settings. `make docs` builds from a copy of the pages, so what it generates stays in target/."""

import re

from numpydoc.xref import DEFAULT_LINKS

import labelfield

project = "labelfield"
release = labelfield.__version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autosummary", "sphinx_gallery.gen_gallery"]
include_patterns = ["index.md", "CHANGELOG.md", "reference.rst", "docs/**.md", "api/*.rst", "gallery/*.rst"]
exclude_patterns = ["docs/site"]
templates_path = ["templates"]

myst_heading_anchors = 3
default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
numpydoc_show_class_members = False
numpydoc_xref_param_type = True
numpydoc_xref_ignore = "all"
# Our classes become links. numpydoc's own lead to Python's and NumPy's manuals, which are not fetched.
numpydoc_xref_aliases = {word: word for word in DEFAULT_LINKS} | {
    name: f"{module.__name__}.{name}"
    for module in (labelfield.features, labelfield.io, labelfield.dask, labelfield)
    for name in module.__all__
    if name[0].isupper()
}

sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "example_extensions": {".py"},
    "nested_sections": False,
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "write_computation_times": False,
    "min_reported_time": 3600,
    "show_signature": False,
    "capture_repr": (),
    "thumbnail_size": (600, 300),
}

html_theme = "furo"
html_title = f"labelfield {release}"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_show_copyright = False
html_copy_source = False


def _link_to_gallery(app, *source):
    """A link to a Python example leads to its page in the gallery."""
    text = source[-1]
    text[0] = re.sub(r"\]\(((?:\.\./)*)examples/(\w+)\.py\)", r"](\1gallery/\2.rst)", text[0])
    text[0] = text[0].replace("](examples)", "](gallery/index.rst)")


def _is_described_above(app, what, name, member, skip, options):
    """A class's docstring already lists its fields."""
    return skip or (member.__doc__ or "").startswith("Alias for field") or None


def setup(app):
    app.connect("source-read", _link_to_gallery)
    app.connect("include-read", _link_to_gallery)
    app.connect("autodoc-skip-member", _is_described_above)
