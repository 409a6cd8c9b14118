"""Run untrusted code in warm, locked-down boxes, and get plain data back."""

from evalmill_sandbox.errors import SandboxError
from evalmill_sandbox.opening import open_sandbox
from evalmill_sandbox.pool import Sandbox

__all__ = ["Sandbox", "SandboxError", "open_sandbox"]
