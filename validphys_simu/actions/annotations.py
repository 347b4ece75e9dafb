"""What reportengine checks of a provider: its arguments' types, by `isinstance`, and more."""

from collections.abc import Callable
from numbers import Real
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    Number = float
    Deferred = Any
else:
    Number = Real  # a card may give an int
    Deferred = object  # still a placeholder for its provider when the types are checked


def checked_like(host_action: Any, without: str = "") -> Callable[[Any], Any]:
    """Give a provider the checks of the host's action that it replaces."""

    def decorate(action: Any) -> Any:
        action.checks = [check for check in host_action.checks if check.__name__ != without]
        return action

    return decorate
