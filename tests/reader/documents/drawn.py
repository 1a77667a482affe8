"""A PDF's page that a test draws on. Its origin is at the bottom left."""

from reportlab.pdfgen.canvas import Canvas

from tests.reader.documents.files import texts

PROSE = ["The boat leaves the north quay at seven each", "morning, and it is back before the tide turns."]


class Page(Canvas):
    def __init__(self, folder):
        self.path = folder / "a.pdf"
        super().__init__(str(self.path), (500, 500))

    def write(self, lines, x=50, y=400, font=None, size=10, step=12):
        if font:
            self.setFont(font, size)
        for index, line in enumerate(lines):
            self.drawString(x, y - step * index, line)

    def rows(self, rows, xs, y=400, bold=(), step=14):
        """Each row is its cells with bars between them. Those whose indices are in `bold` are set so."""
        for index, row in enumerate(rows):
            self.setFont("Helvetica-Bold" if index in bold else "Helvetica", 10)
            for x, cell in zip(xs, row.split("|"), strict=False):
                self.drawString(x, y - step * index, cell)

    def box(self, x, y, width, height, gray=0):
        self.saveState()
        self.setFillGray(gray)
        self.rect(x, y, width, height, 0, 1)
        self.restoreState()

    def read(self):
        self.save()
        return texts(self.path)

    def words(self):
        return " ".join(" ".join(self.read()).split())
