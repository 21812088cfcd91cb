"""A dairy farm's herd book: a toolkit whose side effects are all declared, with errors as results."""

from datetime import date
from typing import Literal

from local_inference import ENGLISH, ITALIAN, Toolkit, ToolResult, tool
from local_inference.testing import App

Field = Literal["barn", "river", "hill", "orchard"]
Feed = Literal["hay", "barley", "silage"]
PRICES = {"milk": 0.53, "hay": 0.21, "barley": 0.27}
LITRES = {"114": 27.4, "127": 31.8, "152": 22.6, "168": 18.9}
DEEDS = {"move_cow": "moved|spostat*", "sell_cow": "sold|vendut*", "order_feed": "ordered|ordinat*"}


class Farm(Toolkit):
    def __init__(self):
        self.cows = {
            "114": {"name": "Bella", "field": "barn", "ration_kg": 16},
            "127": {"name": "Clover", "field": "river", "ration_kg": 19},
            "152": {"name": "Nina", "field": "river", "ration_kg": 15},
            "168": {"name": "Maple", "field": "barn", "ration_kg": 14},
        }
        self.visits = {"V-31": {"tag": "152", "reason": "hoof trimming", "day": date.today()}}
        self.calves = []
        self.orders = []
        self.sales = []

    @tool
    def list_cows(self) -> list[dict]:
        """List the cows, with their ear tags, names, fields and daily rations."""
        return [{"tag": tag, **cow} for tag, cow in self.cows.items()]

    @tool
    def milk_yield(self, tag: str) -> dict | ToolResult:
        """Get a cow's latest daily milk yield, given her ear tag."""
        return self._unknown(tag) or {"tag": tag, "litres": LITRES[tag]}

    @tool(side_effect="reversible")
    def move_cow(self, tag: str, field: Field) -> dict | ToolResult:
        """Assign a cow to a field or to the barn."""
        if field == "orchard":
            return ToolResult.error("closed", "The orchard is closed until its fence is repaired.")
        return self._update(tag, field=field)

    @tool(side_effect="reversible")
    def set_ration(self, tag: str, kg: float) -> dict | ToolResult:
        """Set how many kilograms of feed a cow gets in a day."""
        if kg > 30:
            return ToolResult.error("too_high", "A ration above 30 kg needs the vet's approval.")
        return self._update(tag, ration_kg=kg)

    @tool(side_effect="reversible")
    def register_calf(self, mother_tag: str, weight_kg: float) -> dict | ToolResult:
        """Record the birth of a calf."""
        if failure := self._unknown(mother_tag):
            return failure
        self.calves.append({"mother": mother_tag, "kg": weight_kg})
        return self.calves[-1]

    @tool
    def list_vet_visits(self) -> list[dict]:
        """List the booked vet visits."""
        return [{"visit_id": key, **visit} for key, visit in self.visits.items()]

    @tool(side_effect="reversible")
    def book_vet(self, tag: str, day: date, reason: str = "check-up") -> dict | ToolResult:
        """Book a vet visit for a cow."""
        if failure := self._unknown(tag):
            return failure
        key = f"V-{31 + len(self.visits)}"
        self.visits[key] = {"tag": tag, "reason": reason, "day": day}
        return {"visit_id": key, **self.visits[key]}

    @tool(side_effect="irreversible")
    def order_feed(self, feed: Feed, kg: int, delivery: date | None = None) -> dict | ToolResult:
        """Place a binding feed order with the cooperative.

        Args:
            feed: What to order.
            kg: How many kilograms.
            delivery: The delivery day. Leave out for the next round.
        """
        if feed == "silage":
            return ToolResult.error("sold_out", "The cooperative is out of silage.")
        self.orders.append({"feed": feed, "kg": kg, "delivery": delivery})
        return {"order": f"F-{700 + len(self.orders)}", **self.orders[-1]}

    @tool(side_effect="irreversible")
    def sell_cow(self, tag: str, price: float) -> dict | ToolResult:
        """Sell a cow to the dealer, at a price in euros."""
        if failure := self._unknown(tag):
            return failure
        self.sales.append({"tag": tag, "price": price})
        return {"sold": self.cows.pop(tag)["name"], "price": price}

    @tool
    def market_price(self, product: str) -> dict:
        """Get today's price of a farm product, in euros a kilogram, given its English name."""
        if product.lower() not in PRICES:
            raise TimeoutError("The price service did not answer.")
        return {"product": product, "price": PRICES[product.lower()]}

    def _unknown(self, tag):
        if tag not in self.cows:
            return ToolResult.error("not_found", f"No cow has the ear tag {tag}.")
        return None

    def _update(self, tag, **values):
        if failure := self._unknown(tag):
            return failure
        self.cows[tag].update(values)
        return {"tag": tag, **self.cows[tag]}


def make_app(italian=False):
    farm = Farm()
    settings = {"system": "You keep the herd book of a dairy farm. Be brief.", "texts": ENGLISH}
    if italian:
        settings = {"system": "Tieni il registro di un allevamento. Rispondi in breve.", "texts": ITALIAN}
    return App(farm, lambda: vars(farm), settings, DEEDS)
