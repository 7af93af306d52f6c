"""The readable text of an HTML page: a line for each paragraph, without scripts, menus and footers."""

from __future__ import annotations

from html.parser import HTMLParser

HIDDEN = {"title", "script", "style", "noscript", "template", "svg", "iframe", "select", "nav", "aside", "footer"}
BLOCKS = {"p", "div", "br", "hr", "li", "dt", "dd", "tr", "ul", "ol", "table", "pre", "blockquote", "figcaption"}
BLOCKS |= {"h1", "h2", "h3", "h4", "h5", "h6", "main", "article", "section", "header", "form", *HIDDEN}


class TextCollector(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.paragraphs: list[list[str]] = [[]]
        self.hidden_by: list[str] = []  # The hidden elements that are open.
        self.preformatted = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in HIDDEN:
            self.hidden_by.append(tag)
        elif tag in ("main", "article") and "aside" not in self.hidden_by:  # A menu was left unclosed.
            self.hidden_by = [open_tag for open_tag in self.hidden_by if open_tag != "nav"]
        self.preformatted |= tag == "pre"
        self.separate(tag)

    def handle_endtag(self, tag: str) -> None:
        while tag in self.hidden_by and self.hidden_by.pop() != tag:
            pass
        self.preformatted &= tag != "pre"
        self.separate(tag)

    def separate(self, tag: str) -> None:
        if tag in BLOCKS:
            self.paragraphs.append([])
        elif tag in ("td", "th"):
            self.paragraphs[-1].append(" ")

    def handle_data(self, data: str) -> None:
        if not self.hidden_by:
            first, *others = data.split("\n") if self.preformatted else [data]
            self.paragraphs[-1].append(first)
            self.paragraphs.extend([line] for line in others)


def text_of_html(page: str) -> str:
    collector = TextCollector()
    collector.feed(page.replace("<![", "<!-["))  # Before Python 3.13, a section such as <![endif> can crash the parser.
    collector.close()
    lines = (" ".join("".join(pieces).split()) for pieces in collector.paragraphs)
    return "\n".join(filter(None, lines))
