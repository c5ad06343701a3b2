"""Which files and network addresses a toolset may touch."""

import ipaddress
import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase, translate
from pathlib import Path

from agentx.core import InvalidArgument

from .errors import ToolError

SECRET_NAMES = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "credentials.json"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", ".ssh", ".aws", ".gnupg", ".kube", ".docker"),
)
"""Names of files and folders that usually hold credentials."""
_SECRET = re.compile("|".join(map(translate, SECRET_NAMES)), re.IGNORECASE)
_HARMLESS = (".example", ".sample", ".template", ".pub")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class PathPolicy:
    """Confines paths to roots, with links followed. Relative paths start at the first root.

    `allow_secrets` is True for all secret files, or patterns for the names that may be used. `exclude` names
    folders or files inside the roots that count as outside.
    """

    def __init__(
        self,
        roots: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
        *,
        allow_secrets: bool | Iterable[str] = False,
        exclude: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        given = [roots] if isinstance(roots, str | os.PathLike) else roots
        self.roots = tuple(Path(root).expanduser().resolve() for root in given)
        self.excluded = tuple(Path(path).expanduser().resolve() for path in exclude)
        if not self.roots:
            raise InvalidArgument("Give at least one root folder.")
        if isinstance(allow_secrets, bool):
            allow_secrets = ["*"] if allow_secrets else []
        self._allowed = (allow_secrets,) if isinstance(allow_secrets, str) else tuple(allow_secrets)

    def resolve(self, path: str | os.PathLike[str]) -> Path:
        """The real location of `path`, which need not exist. Raises `ToolError` if it is off limits."""
        try:
            real = (self.roots[0] / path).resolve()
        except (OSError, ValueError, RuntimeError):
            raise ToolError(f"{str(path)[:200]!r} is not a usable path.") from None
        root = next((root for root in self.roots if real.is_relative_to(root)), None)
        if root is None or any(real.is_relative_to(path) for path in self.excluded):
            raise ToolError(f"{str(path)!r} is outside the allowed folders. Use a path inside them.")
        if any(map(self.is_secret, (Path(path).name, *real.relative_to(root).parts))):
            raise ToolError(f"{str(path)!r} may hold secrets, and the host has not allowed it.")
        return real

    def is_secret(self, name: str) -> bool:
        """Whether a file or folder of this name is refused."""
        if not _SECRET.match(name) or name.lower().endswith(_HARMLESS):
            return False
        return not any(fnmatchcase(name, pattern) for pattern in self._allowed)

    def display(self, real: Path) -> str:
        """A resolved path as models and permission rules see it: relative to the first root where it can be."""
        return (real.relative_to(self.roots[0]) if real.is_relative_to(self.roots[0]) else real).as_posix()


class AddressPolicy:
    """Decides which hosts may be reached.

    With `allow_hosts` (names, `*.example.com` or addresses), only those. Addresses that are not public are refused,
    unless `allow_private` is set or `allow_hosts` names that address or that exact host.
    """

    def __init__(self, allow_hosts: Iterable[str] | None = None, *, allow_private: bool = False) -> None:
        hosts = [allow_hosts] if isinstance(allow_hosts, str) else allow_hosts
        self.allow_hosts = None if hosts is None else tuple(map(_canonical, hosts))
        self.allow_private = allow_private
        for host in self.allow_hosts or ():
            if "/" in host or host.count(":") == 1:
                raise InvalidArgument(f"allow_hosts takes host names without a scheme, port or path, not {host!r}.")

    def check_host(self, host: str) -> None:
        """Raise `ToolError` unless this name may be looked up."""
        if self.allow_hosts is not None and not any(fnmatchcase(_canonical(host), p) for p in self.allow_hosts):
            raise ToolError(f"{host} is not an allowed host. Allowed: {', '.join(self.allow_hosts) or 'none'}.")

    def check_address(self, host: str, address: str) -> None:
        """Raise `ToolError` unless `host` may be reached at `address`. Connect to the address that was checked."""
        self.check_host(host)
        ip = ipaddress.ip_address(address.partition("%")[0])
        if isinstance(ip, ipaddress.IPv6Address):
            translated = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else None
            ip = ip.ipv4_mapped or ip.sixtofour or translated or ip
        public = ip.is_global and not (ip.is_multicast or ip.is_reserved or getattr(ip, "is_site_local", False))
        named = not {_canonical(host), str(ip)}.isdisjoint(self.allow_hosts or ())
        if not (public or named or self.allow_private):
            raise ToolError(f"{host} is at a private address, which the host has not allowed.")


def _canonical(host: str) -> str:
    host = host.strip("[]").rstrip(".").lower()
    try:
        return host if host.isascii() else host.encode("idna").decode()
    except UnicodeError:
        return host


def untrusted(text: str, source: str) -> str:
    """Mark outside text as data for a model. The text cannot close the mark itself."""
    inner = re.sub(r"<(?=\s*/?\s*untrusted)", "&lt;", text, flags=re.IGNORECASE)
    label = re.sub(r'["<>\s]', "_", source)
    return f'<untrusted source="{label}">\n{inner}\n</untrusted>'
