"""cudabox on a terminal of the test's own."""
import fcntl
import os
import re
import select
import struct
import termios

from .project import wait_until


class Terminal:
    def __init__(self, project, *arguments, env=None):
        self.master, slave = os.openpty()
        self.resize(24, 100)
        self.seen = self.everything = ""
        self.process = project.start(
            *arguments, env={"TERM": "xterm", **(env or {})}, stdin=slave, stdout=slave,
            stderr=slave, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def read(self):
        """Returns whether the terminal has closed."""
        try:
            while select.select([self.master], [], [], 0)[0]:
                text = os.read(self.master, 65536).decode(errors="replace")
                self.seen += text
                self.everything += text
        except OSError:
            return True
        return False

    def expect(self, pattern):
        """Waits for the pattern, and forgets all up to its end."""
        def look():
            closed = self.read()
            found = re.search(pattern, self.seen)
            assert found or not closed, f"no {pattern!r} in {self.seen!r}"
            return found
        end = wait_until(look, repr(pattern)).end()
        self.seen = self.seen[end:]

    def finish(self):
        wait_until(self.read, "the terminal to close")
        return self.process.wait()
