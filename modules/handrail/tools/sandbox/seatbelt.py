"""Seatbelt, on macOS. In a profile the last rule that matches decides, so outer paths come first."""

from handrail.tools.sandbox.policy import Mode, Policy

_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""

_DEVICES = """\
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx"))
(allow file-write-data file-ioctl (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))"""

_NETWORK = """\
(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.networkd")
  (global-name "com.apple.trustd.agent"))"""

# Metadata stays readable in hidden folders, or the path to a run's folder inside one could not be resolved.
_HIDE = "(deny file-read-data file-write* {0})"
_READ = "(allow file-read* file-read-data {0})\n(deny file-write* {0})"
_WRITE = "(allow file-read* file-read-data file-write* network-bind network-outbound {0})"
_RULES: dict[Mode, str] = {"read": _READ, "protected": _READ, "write": _WRITE, "hidden": _HIDE, "shared": _HIDE}


def wrap(policy: Policy) -> list[str]:
    """Paths go in as parameters, so that no character in one can become part of the profile."""
    parameters: list[str] = []

    def parameter(path: object) -> str:
        parameters.append(f"-DPATH{len(parameters)}={path}")
        return f'(param "PATH{len(parameters) - 1}")'

    rules = [_RULES[mode].format(f"(subpath {parameter(path)})") for path, mode in policy.rules.items()]
    rules += [f"(deny file-write-unlink (literal {parameter(folder)}))" for folder in policy.anchors()]
    profile = "\n".join([_BASE, *([_NETWORK] if policy.network else []), *rules, _DEVICES])
    return ["/usr/bin/sandbox-exec", "-p", profile, *parameters, "--"]
