"""Declared flows in a real browser, without a model."""

from .flow import Expectation, Flow
from .scene import FlowInput, FlowResult, browserops
from .steps import Element, Step

__all__ = ["Element", "Expectation", "Flow", "FlowInput", "FlowResult", "Step", "browserops"]
