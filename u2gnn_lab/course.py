"""The notebooks' helpers. None stops a notebook, so a student can change anything and go on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from u2gnn_lab._util.files import bundled
from u2gnn_lab.parts import paired_test


def claim(statement: str, holds: object) -> None:
    """Say whether a statement in the text is true of the numbers just computed."""
    print(f"✓ {statement}" if holds else f"✗ Not true this time: {statement}")


def claim_verdict(statement: str, first: Any, second: Any, splits: Any, *expected: str) -> None:
    """Claim that one `Score` is "better" or "worse" than another, or that this is "unclear"."""
    gap = paired_test(first.folds, second.folds, splits)
    mean, low, high = (first.number(x, signed=True) for x in (gap.mean, gap.low, gap.high))
    claim(f"{statement}: {mean} ({low} to {high}).", gap.verdict(first.metric) in expected)


def check(
    answer: Any, is_right: Callable[[Any], object], hint: str, given: tuple | None = None
) -> None:
    """Mark an exercise. With `given`, the answer is a function to call with those arguments."""
    print(_mark(answer, is_right, hint, given)[1])


def check_examples(
    function: Callable, examples: Sequence[tuple[tuple, Any]], hint: str, within: float = 1e-4
) -> None:
    """Mark a function on worked examples, each a pair of its arguments and its result."""

    def agrees(_: Any) -> bool:
        return all(same(function(*given), result, within) for given, result in examples)

    check(function, agrees, hint, given=examples[0][0])


def adopt(yours: Callable, library: Callable, given: tuple, hint: str) -> Callable:
    """Mark a function against the library's, and return one that the next cells can rely on."""
    expected = library(*given)
    right, message = _mark(yours, lambda result: same(result, expected), hint, given)
    print(message if right else f"{message} The library's version stands in until then.")
    if not right:
        return library
    return lambda *args, **kwargs: _tensor(yours(*args, **kwargs)).to(expected.dtype)


def same(a: Any, b: Any, within: float = 1e-4) -> bool:
    """Test whether two tensors, arrays or lists have one shape and, but for rounding, one value."""
    a, b = _tensor(a).double(), _tensor(b).double()
    return a.shape == b.shape and torch.allclose(a, b, atol=within)


def architecture() -> Any:
    """Show the diagram of the model."""
    from IPython.display import SVG

    return SVG(filename=bundled("dashboard") / "architecture.svg")


def _tensor(values: Any) -> torch.Tensor:
    if isinstance(values, list | tuple) and values:
        return torch.stack([_tensor(value) for value in values])
    if not (np.isscalar(values) or hasattr(values, "__array__")):
        raise TypeError(f"a {type(values).__name__} is neither a number nor an array")
    return values if torch.is_tensor(values) else torch.from_numpy(np.array(values))


def _mark(
    answer: Any, is_right: Callable[[Any], object], hint: str, given: tuple | None
) -> tuple[bool, str]:
    try:
        if answer is not None and given is not None:
            answer = answer(*given)
        if answer is None:
            return False, "Not answered yet."
        if isinstance(answer, list | tuple):  # a list of numbers is as good as an array
            with suppress(TypeError, RuntimeError):  # it holds graphs, say, or rows of two lengths
                answer = _tensor(answer).detach().numpy()
        right = bool(is_right(answer))
    except Exception as error:  # an answer of the wrong shape or type is only a wrong answer
        cause = str(error).partition("\n")[0][:160]
        return False, f"✗ Not yet. {hint} (Trying your answer gave {type(error).__name__}: {cause})"
    return right, "✓ Correct." if right else f"✗ Not yet. {hint}"
