"""What `cudabox pip install` asks of the environment's own Python: env_main.py REQUEST ANSWER

Both are JSON files. The request's "task" names a function, and its other members are the arguments.
None of these runs code of the project that is being installed.
"""
from __future__ import annotations

import importlib
import json
import sys
from pathlib import Path

from env_packages import Refusal

TASKS = {"describe": "env_facts", "check_torch": "env_facts", "make_view": "env_view", "list_relied_on": "env_view",
         "find_sdist": "env_sdist", "install": "env_install", "compare_with_build": "env_view",
         "make_editable": "env_editable", "follow": "env_editable"}


def main() -> None:
    request = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    task = request.pop("task")
    try:
        answer = getattr(importlib.import_module(TASKS[task]), task)(**request) or {}
    except Refusal as refusal:
        answer = {"error": str(refusal), "status": refusal.status}
    Path(sys.argv[2]).write_text(json.dumps(answer), encoding="utf-8")


if __name__ == "__main__":
    main()
