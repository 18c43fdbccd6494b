"""Give a function the signature and documentation of its options class."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast, get_type_hints

from pandas import DataFrame

import longcast
from longcast._core.caller import set_in_run_file
from longcast._core.delay import Delay
from longcast._forecasting.model import Model
from longcast.options.common import EarlierResult, OptionSpec, specs
from longcast.options.run_file import options_from
from longcast.output.folder import check_writable

Keywords = ParamSpec("Keywords")
Chosen = TypeVar("Chosen")
Returned = TypeVar("Returned")

# Options classes name these without importing them, which would slow `--help`.
HEAVY_TYPES = {kind.__name__: kind for kind in (DataFrame, Delay, Model)}


def takes(
    constructor: Callable[Keywords, Chosen],
) -> Callable[[Callable[[Chosen], Returned]], Callable[Keywords, Returned]]:
    """Turn a function of one options object into a function of that class's fields.

    The fields are checked, taken from earlier results, and filled in from the run file `config` and its steps.
    """
    kind = cast(type[Chosen], constructor)
    known = specs(kind)

    def decorate(function: Callable[[Chosen], Returned]) -> Callable[Keywords, Returned]:
        hints = get_type_hints(kind, localns=function.__globals__ | HEAVY_TYPES)
        signature = inspect.Signature(
            [_parameter(spec, hints[name]) for name, spec in known.items()],
            return_annotation=function.__annotations__["return"],
        )

        def call(*arguments: Keywords.args, **keywords: Keywords.kwargs) -> Returned:
            own = {name: value for name, value in keywords.items() if name in known}
            given = keywords | signature.bind_partial(*arguments, **own).arguments
            options, keys = options_from(
                kind, {name: _as_input(name, value) for name, value in given.items()}
            )
            with set_in_run_file(keys):
                if out := getattr(options, "out", None):
                    check_writable(out)
                if getattr(options, "config", None):
                    from longcast.scheduled.chain import with_earlier_steps

                    options = with_earlier_steps(options, api_function)  # type: ignore[type-var]
                return function(options)

        call.__name__, call.__qualname__ = function.__name__, function.__qualname__
        call.__module__, call.__doc__ = function.__module__, _docstring(kind, function)
        call.__annotations__ = {name: hints[name] for name in known} | {"return": signature.return_annotation}
        call.__signature__ = signature  # type: ignore[attr-defined]
        return call

    return decorate


def api_function(name: str) -> Callable[..., Any]:
    """Return a public function, which is imported only now."""
    return cast(Callable[..., Any], getattr(longcast, name))


def _as_input(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_input(name, one) for one in value]
    return value.as_input(name) if isinstance(value, EarlierResult) else value


def _parameter(spec: OptionSpec, hint: Any) -> inspect.Parameter:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD if spec.is_positional else inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(spec.name, kind, default=spec.default, annotation=hint)


def _docstring(kind: type, function: Callable[..., Any]) -> str:
    parameters = (
        textwrap.fill(f"{name}: {spec.description}", 100, initial_indent="    ", subsequent_indent="        ")
        for name, spec in specs(kind).items()
    )
    return "\n".join([inspect.getdoc(function) or "", "", "Args:", *parameters])
