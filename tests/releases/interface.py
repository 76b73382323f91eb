"""What programs can rely on: commands, flags, settings, routes, JSON fields and `ge_jobs`.

Run as a script in a release's checkout, it prints that release's interface.
"""

import json
import re
from importlib import import_module
from pathlib import Path

import django

PACKAGES = ("hpcreport", "accounting", "scheduler")


def _sources():
    root = Path(import_module("hpcreport").__file__).parents[1]
    for path in sorted(path for package in PACKAGES for path in (root / package).rglob("*.py")):
        if "migrations" not in path.parts:
            yield ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"), path


def commands():
    from django.core.management import get_commands, load_command_class

    for name, app in get_commands().items():
        if app in PACKAGES:
            yield name
            for action in load_command_class(app, name).create_parser("hpcreport", name)._actions:
                for flag in action.option_strings or [action.dest]:
                    yield f"{name} {flag}"
                    yield from (f"{name} {flag} {choice}" for choice in action.choices or ())
                    if not action.required:
                        yield f"{name} {flag} is optional"


def api():
    """Yield each route, parameter and JSON field, with its type and values."""
    from drf_spectacular.generators import SchemaGenerator

    schema = SchemaGenerator().get_schema(public=True)

    def facts(node, place):
        if "$ref" in node:
            node = schema["components"]["schemas"][node["$ref"].rpartition("/")[2]]
        yield from (f"{place} may be {value}" for value in node.get("enum", ()))
        if "type" in node:
            yield f"{place} is {node['type']}"
        for name, field in node.get("properties", {}).items():
            yield from facts(field, f"{place}.{name}")
        for inner in [*node.get("allOf", ()), *node.get("oneOf", ()), *filter(None, [node.get("items")])]:
            yield from facts(inner, place)

    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            yield (place := f"{method.upper()} {path}")
            for parameter in operation.get("parameters", ()):
                yield from facts(parameter["schema"], f"{place}?{parameter['name']}")
            for status, body in [("body", operation.get("requestBody", {})), *operation["responses"].items()]:
                for kind, content in body.get("content", {}).items():
                    yield from facts(content["schema"], f"{place} {status} {kind}")


def facts():
    from django.apps import apps
    from django.urls import get_resolver

    settings = "".join(path.read_text() for module, path in _sources() if module.startswith("hpcreport"))
    admin = get_resolver().namespace_dict["admin"][1].reverse_dict
    columns = apps.get_model("scheduler", "GEJob")._meta.concrete_fields
    return sorted(
        {
            *commands(),
            *api(),
            *(f"HPCREPORT_{name}" for name in re.findall(r'(?:setting|listed|number)\(\s*"(\w+)"', settings)),
            *(f"/admin/{admin[name][0][0][0]}" for name in admin if isinstance(name, str)),
            *(f"ge_jobs.{field.column} is {field.get_internal_type()}" for field in columns),
        }
    )


if __name__ == "__main__":
    django.setup()
    print(json.dumps({"facts": facts()}))
