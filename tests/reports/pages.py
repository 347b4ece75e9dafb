"""Reading a report's page as a browser would."""

from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.path, self.tags, self.texts, self.files = path, [], [], []
        self.sections, self.images = [], []
        self.feed(path.read_text("utf-8"))
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        given = dict(attributes)
        target = given.get("src") or given.get("href") or "#"
        if not target.startswith(("#", "data:", "https:") if tag == "a" else ("#", "data:")):
            self.files.append(target)
        if tag == "img":
            self.images.append(target)

    def handle_data(self, text):
        if not {"annotation", "script", "style"} & set(self.tags[-1:]):
            self.texts.append(text)
        if self.tags[-1:] == ["h1"] and text.strip():
            self.sections.append(" ".join(text.split()))

    @property
    def missing_files(self):
        """Images and scripts on other machines count too, since a report must open offline."""
        return [name for name in self.files if not (self.path.parent / name).is_file()]
