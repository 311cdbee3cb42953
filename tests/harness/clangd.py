"""A real clangd, asked as an editor asks it."""
import json
import pathlib
import shutil
import subprocess
import urllib.parse

import pytest


class Clangd:
    def __init__(self, folder, program="clangd", index=False):
        if not shutil.which(program):
            pytest.skip("clangd is not installed")
        self.folder, self.number = folder, 0
        self.process = subprocess.Popen(
            [program, f"--background-index={str(index).lower()}", "--clang-tidy=false"], cwd=folder,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self._ask("initialize", {"rootUri": folder.as_uri(), "capabilities": {}})
        self._send("initialized", {})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def _send(self, method, params, **more):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def _await(self, is_wanted):
        while True:
            length = int(self.process.stdout.readline().split(b":")[1])
            self.process.stdout.readline()
            message = json.loads(self.process.stdout.read(length))
            if is_wanted(message):
                return message

    def _ask(self, method, params):
        self.number += 1
        self._send(method, params, id=self.number)
        return self._await(lambda message: message.get("id") == self.number and "method" not in message)["result"]

    def errors(self, name):
        """Opens the file."""
        path = self.folder / name
        self._send("textDocument/didOpen", {"textDocument": {
            "uri": path.as_uri(), "languageId": "cpp", "version": 1, "text": path.read_text()}})
        found = self._await(lambda message: message.get("method") == "textDocument/publishDiagnostics"
                            and path_of(message["params"]) == path)["params"]["diagnostics"]
        return [one["message"].splitlines()[0] for one in found if one["severity"] == 1]

    def definition(self, name, word):
        """The file that has it, for the last such word in an open file."""
        path = self.folder / name
        before = path.read_text().rpartition(word)[0].split("\n")
        return path_of(self._ask("textDocument/definition", {
            "textDocument": {"uri": path.as_uri()},
            "position": {"line": len(before) - 1, "character": len(before[-1])}})[0])


def path_of(location):
    return pathlib.Path(urllib.parse.unquote(location["uri"].removeprefix("file://")))
