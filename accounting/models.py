"""Every model of the app, by its name. Django looks for them here, and each lives with its subject."""

from importlib import import_module

from django.apps import apps

_SUBJECTS = "access backfill billing imports imports.sources operating reporting slurm storage usage"
for _subject in _SUBJECTS.split():
    import_module(f"accounting.{_subject}.models")

_MODELS = {model.__name__: model for model in apps.all_models["accounting"].values()}
globals().update(_MODELS)
__all__ = sorted(_MODELS)
