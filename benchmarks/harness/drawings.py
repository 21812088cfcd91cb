"""Images that are drawn in code, each with a question about it."""

from typing import NamedTuple

from PIL import Image, ImageDraw


class Drawing(NamedTuple):
    name: str
    picture: Image.Image
    question: str


def blank(width: int, height: int, colour: str = "white") -> tuple[Image.Image, ImageDraw.ImageDraw]:
    picture = Image.new("RGB", (width, height), colour)
    return picture, ImageDraw.Draw(picture)


def sign(text: str, ink: str = "black", paper: str = "white") -> Image.Image:
    picture, pen = blank(800, 200, paper)
    pen.text((400, 100), text, fill=ink, font_size=100, anchor="mm")
    return picture


def discs(count: int, colour: str) -> Image.Image:
    picture, pen = blank(800, 200)
    for index in range(count):
        pen.circle((800 * (index + 0.5) / count, 100), 70, fill=colour)
    return picture


def triangle() -> Image.Image:
    picture, pen = blank(640, 320)
    pen.regular_polygon((320, 180, 140), 3, fill="green")
    return picture


def house() -> Image.Image:
    picture, pen = blank(800, 400, "skyblue")
    pen.rectangle((0, 320, 800, 400), fill="forestgreen")
    pen.circle((690, 80), 50, fill="yellow")
    pen.rectangle((250, 180, 480, 340), fill="wheat")
    pen.polygon([(220, 180), (365, 70), (510, 180)], fill="firebrick")
    pen.rectangle((340, 250, 390, 340), fill="saddlebrown")
    pen.rectangle((275, 215, 320, 260), fill="white")
    return picture


def bar_chart() -> Image.Image:
    picture, pen = blank(800, 400)
    for index, (fruit, height) in enumerate({"Apples": 110, "Pears": 290, "Plums": 170}.items()):
        left = 90 + 230 * index
        pen.rectangle((left, 330 - height, left + 150, 330), fill="steelblue")
        pen.text((left + 75, 365), fruit, fill="black", font_size=36, anchor="mm")
    return picture


def traffic_light() -> Image.Image:
    picture, pen = blank(160, 640, "lightgrey")
    pen.rounded_rectangle((20, 110, 140, 490), 20, fill="black")
    for index, colour in enumerate(["red", "orange", "green"]):
        pen.circle((80, 180 + 120 * index), 45, fill=colour)
    return picture


def receipt() -> Image.Image:
    picture, pen = blank(480, 640)
    pen.text((240, 60), "CORNER CAFE", fill="black", font_size=46, anchor="mm")
    pen.text((240, 125), "Date: 2026-03-14", fill="black", font_size=28, anchor="mm")
    prices = {"Coffee": "3.50", "Sandwich": "7.25", "Juice": "4.00", "TOTAL": "14.75"}
    for index, (item, price) in enumerate(prices.items()):
        pen.text((50, 210 + 75 * index), item, fill="black", font_size=34)
        pen.text((430, 210 + 75 * index), price, fill="black", font_size=34, anchor="ra")
    pen.line((50, 415, 430, 415), fill="black", width=2)
    pen.text((240, 570), "Thank you!", fill="black", font_size=28, anchor="mm")
    return picture


def receipt_strips() -> list[tuple[str, Image.Image]]:
    """Receipts in plain lines on long strips, each with its text."""
    strips = []
    for size, font_size, text in [
        ((1000, 250), 48, "CORNER BAKERY\nDate: 2026-03-14\nBread 4.50   Cake 8.00\nTOTAL 12.50"),
        ((1000, 250), 48, "GREEN MARKET\n2026-05-02\nApples 3.20\nTotal: 3.20 EUR"),
        ((300, 1200), 36, "BOOK NOOK\n\n2026-01-09\n\nNovel 14.00\nPen 2.90\n\nTOTAL 16.90"),
    ]:
        picture, pen = blank(*size)
        pen.multiline_text((40, 10), text, fill="black", font_size=font_size)
        strips.append((text, picture))
    return strips


def drawings() -> list[Drawing]:
    return [
        Drawing("word", sign("HARBOUR"), "What word is written here?"),
        Drawing("number", sign("Room 4217", "white", "navy"), "What is the room number?"),
        Drawing("ink", sign("Sale today", "red"), "What colour is the text?"),
        Drawing("discs", discs(3, "blue"), "How many circles are there?"),
        Drawing("disc", discs(1, "orange"), "What colour is the circle?"),
        Drawing("triangle", triangle(), "What shape is this?"),
        Drawing("house", house(), "What colour is the roof?"),
        Drawing("chart", bar_chart(), "Which bar is the tallest?"),
        Drawing("light", traffic_light(), "What is this?"),
        Drawing("receipt", receipt(), "What is the total?"),
    ]
