"""Calls one hook of a project's build backend (PEP 517), in the project's folder.

The only argument is a JSON file that describes the call. The hook's answer replaces that file's contents.
"""

import importlib
import json
import os
import sys


def main() -> None:
    call_file = sys.argv[1]
    with open(call_file, encoding="utf-8") as file:
        call = json.load(file)

    # Python has put this script's folder first on the path. The project's own folders for its backend replace it.
    sys.path[:1] = [os.path.abspath(folder) for folder in call["backend_path"]]
    module_name, _, attributes = call["backend"].partition(":")
    backend = importlib.import_module(module_name)
    for attribute in filter(None, attributes.split(".")):
        backend = getattr(backend, attribute)

    # A backend that needs no further packages may leave out the hook that names them.
    is_optional = call["hook"].startswith("get_requires")
    if is_optional and not hasattr(backend, call["hook"]):
        answer = []
    else:
        answer = getattr(backend, call["hook"])(*call["arguments"])

    with open(call_file, "w", encoding="utf-8") as file:
        json.dump(answer, file)


if __name__ == "__main__":
    main()
