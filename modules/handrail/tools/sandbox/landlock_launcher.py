"""A script that confines itself with Landlock and then becomes the command.

Its arguments are OPTIONS, any number of `read:PATH` and `write:PATH`, `--`, and the command.
"""

import contextlib
import ctypes
import json
import os
import signal
import sys

_CAPABILITIES_V3 = 0x20080522
_DAC_OVERRIDE, _FOWNER = 1 << 1, 1 << 3


def confine(grants: list[str], network: bool) -> None:
    from landlockpy import AccessFS, AccessNet, Ruleset, Scope, abi_version

    if abi_version() < 4:
        raise OSError("Landlock must be switched on, in Linux 6.7 or later")
    read = AccessFS.READ_FILE | AccessFS.EXECUTE
    on_files = read | AccessFS.WRITE_FILE | AccessFS.TRUNCATE | AccessFS.IOCTL_DEV
    write = ~(AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK)
    scopes = Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET
    with Ruleset(handled_net=AccessNet.NONE if network else None, scoped=scopes) as ruleset:
        # Without this, no folder above a hidden one could be listed, and Python could not import from it.
        ruleset.allow_path("/", AccessFS.READ_DIR)
        for grant in grants:
            mode, _, path = grant.partition(":")
            rights = write if mode == "write" else read
            with contextlib.suppress(FileNotFoundError, PermissionError):
                ruleset.allow_path(path, rights if os.path.isdir(path) else rights & on_files)
        ruleset.restrict()


def drop_capabilities() -> None:
    """Root could otherwise read Handrail's environment in /proc. It keeps enough to edit another user's files."""
    libc = ctypes.CDLL(None, use_errno=True)
    header, held = (ctypes.c_uint32 * 2)(_CAPABILITIES_V3, 0), (ctypes.c_uint32 * 6)()
    libc.capget(header, held)
    kept = held[0] & (_DAC_OVERRIDE | _FOWNER)
    if libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)):
        raise OSError(ctypes.get_errno(), "can't drop capabilities")


def main() -> None:
    options, split = json.loads(sys.argv[1]), sys.argv.index("--")
    sys.path.append(options["library"])
    # Python ignores these two, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        confine(sys.argv[2:split], options["network"])
        drop_capabilities()
        os.execv(sys.argv[split + 1], sys.argv[split + 1 :])
    except OSError as error:
        sys.exit(f"landlock: {error}")


if __name__ == "__main__":
    main()
