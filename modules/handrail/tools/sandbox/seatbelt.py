"""Seatbelt, on macOS. In a profile the last rule that matches decides, so outer paths come first."""

from handrail.tools.sandbox.policy import Mode, Policy

# Not every sysctl may be read: `kern.procargs2` gives another process's environment, and so Handrail's keys.
# A dual-stack socket binds to ::ffff:127.0.0.1, which "localhost" does not match, so any address may be bound.
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "net.routetable.")
  (sysctl-name-prefix "kern.os") (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.tcsm_")
  (sysctl-name-prefix "kern.proc.pid.") (sysctl-name-prefix "kern.proc.pgrp.")
  (sysctl-name "kern.argmax") (sysctl-name "kern.boottime") (sysctl-name "kern.hostname") (sysctl-name "kern.ngroups")
  (sysctl-name "kern.secure_kernel") (sysctl-name "kern.usrstack64") (sysctl-name "kern.version")
  (sysctl-name "sysctl.proc_cputype") (sysctl-name "sysctl.proc_translated") (sysctl-name "vm.loadavg"))
(allow sysctl-write (sysctl-name "kern.grade_cputype") (sysctl-name "kern.tcsm_enable"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.PowerManagement.control")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "localhost:*"))"""

_DEVICES = """\
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx"))
(allow file-write-data file-ioctl (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))"""

# The security server checks certificates. It also serves the keychain, so it is reached only with the network.
_NETWORK = """\
(allow system-socket)
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.SecurityServer")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.networkd")
  (global-name "com.apple.ocspd")
  (global-name "com.apple.trustd.agent"))"""

# Metadata stays readable in hidden folders, or the path to a run's folder inside one could not be resolved.
_HIDE = "(deny file-read-data file-write* {0})"
_READ = "(allow file-read* file-read-data {0})\n(deny file-write* {0})"
_WRITE = "(allow file-read* file-read-data file-write* network-bind network-outbound {0})"
_RULES: dict[Mode, str] = {"read": _READ, "protected": _READ, "write": _WRITE, "hidden": _HIDE, "shared": _HIDE}


def wrap(policy: Policy) -> list[str]:
    """Paths go in as parameters, so that no character in one can become part of the profile."""
    parameters: list[str] = []

    def parameter(path: str) -> str:
        parameters.append(f"-DPATH{len(parameters)}={path}")
        return f'(param "PATH{len(parameters) - 1}")'

    rules = [_RULES[mode].format(f"(subpath {parameter(path)})") for path, mode in sorted(policy.rules.items())]
    rules += [f"(deny file-write-unlink (literal {parameter(folder)}))" for folder in policy.anchors()]
    profile = "\n".join([_BASE, *([_NETWORK] if policy.network else []), *rules, _DEVICES])
    return ["/usr/bin/sandbox-exec", "-p", profile, *parameters, "--"]
