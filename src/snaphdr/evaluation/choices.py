"""Which methods a list of methods and a list of models stand for."""

import re
from collections.abc import Sequence
from dataclasses import replace

from snaphdr.errors import InputError
from snaphdr.evaluation.trial import Reconstructor
from snaphdr.methods import Method
from snaphdr.methods.method import DEFAULT_MODELS
from snaphdr.methods.plugins import PLUGIN_PATTERN, import_plugin


def choose_methods(texts: Sequence[str], models: Sequence[str] = (), device: str = "cpu") -> dict[str, Reconstructor]:
    """Methods by name.

    A method that is given without a model runs once with each of `models` that it can use, or else with its default.
    With no method, each model stands for its own. "none" is for runs that only export, or score other programs.
    "module:function" is a whole method of the user's own.
    """
    if not texts:
        texts, models = models or ["network"], ()
    own = [text for text in texts if re.fullmatch(PLUGIN_PATTERN, text) and text.split(":")[0] not in DEFAULT_MODELS]
    methods: list[Method] = []
    refusals: dict[str, InputError] = {}
    for method in (Method.parse(text) for text in texts if text not in ("none", *own)):
        variants = []
        for model in models if method.model is None else ():
            try:
                (variant := replace(method, model=model)).check()
                variants.append(variant)
            except InputError as error:
                refusals.setdefault(model, error)
        methods += variants or [method]
    for model in models:
        if not any(str(method.model) == model for method in methods):
            unused = InputError(f"--model {model} is left over. Give a --method that has no model of its own.")
            raise refusals.get(model, unused)
    # The two comparison frameworks stay on the processor, so that they can share a table with networks on a GPU.
    ours = {str(m): replace(m, device=device) if m.method in ("network", "ensemble", "paper") else m for m in methods}
    return {**ours, **{text: import_plugin(text) for text in own}}
