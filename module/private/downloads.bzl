"""Gets the files that sysroot-forge asks for, with Bazel's own downloader."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "read_netrc", "use_netrc")

def _read_users_netrc(ctx):
    path = ctx.os.environ.get("NETRC") or ctx.os.environ.get("HOME", "") + "/.netrc"
    return read_netrc(ctx, path) if ctx.path(path).exists else {}

def _start(ctx, download, netrc, options):
    if not download["urls"] and not download["sha256"]:
        return None
    auth = use_netrc(netrc, download["urls"], {})
    for url, account in download["accounts"].items():
        auth[url] = dict(account, type = "basic")
    return ctx.download(
        url = download["urls"],
        output = download["path"],
        sha256 = download["sha256"] or "",
        auth = auth,
        allow_fail = True,
        **options
    )

def download_all(ctx, downloads):
    """Downloads each file to its path.

    Args:
      ctx: The context of a repository rule.
      downloads: The list that `sysroot-forge bazel-repository` printed.

    Returns:
      The error of the first file that could not be had, or None.
    """
    netrc = _read_users_netrc(ctx)

    # Downloads in the background came in the same release as `watch`.
    in_background = hasattr(ctx, "watch")
    started = [_start(ctx, download, netrc, {"block": False} if in_background else {}) for download in downloads]
    results = [pending.wait() if pending and in_background else pending for pending in started]
    for download, result in zip(downloads, results):
        if result and result.success:
            continue
        if not result or download["sha256"]:
            return download["error"]

        # An RPM repository need not have this file. An empty file tells sysroot-forge that it does not.
        ctx.file(download["path"], "", executable = False)
    return None
