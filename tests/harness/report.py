"""Reading report.html and the tables beside it."""
import csv
import html.parser


def read_tsv(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


class Report(html.parser.HTMLParser):
    """`sections` has the text below each heading; `bars` the attributes of the timeline's bars."""

    def __init__(self, app):
        super().__init__()
        self.source = (app.dir / "cudabox-out/report.html").read_text()
        self.tags, self.bars, self.sections = set(), [], {"": ""}
        self.heading, self.in_heading = "", False
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.in_heading = tag in ("h2", "h3")
        if tag == "i" and "title" in dict(attributes):
            self.bars.append({**dict(attributes), "section": self.heading})
        self.sections[self.heading] += " "

    def handle_data(self, data):
        if self.in_heading:
            self.heading, self.in_heading = data, False
            self.sections[data] = ""
        else:
            self.sections[self.heading] += data

    def text(self, heading):
        return " ".join(self.sections[heading].split())

    def drawn(self, heading):
        """The kind and the first word of each bar."""
        return sorted((bar["class"], bar["title"].split()[0].rstrip(":"))
                      for bar in self.bars if bar["section"] == heading)
