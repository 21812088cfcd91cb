"""A family's kitchen helper, a weekend project: plain functions that answer in strings, and no settings."""

from datetime import date, timedelta

from local_inference import tool
from local_inference.testing import App

# name: (amount, unit, days until it goes off)
STOCK = {
    "eggs": (4, "pcs", 12),
    "milk": (1, "l", 2),
    "spinach": (200, "g", 1),
    "chicken": (600, "g", 3),
    "butter": (250, "g", 40),
    "parmesan": (150, "g", 30),
    "spaghetti": (500, "g", None),
    "rice": (900, "g", None),
    "onions": (3, "pcs", None),
}
RECIPES = {
    "carbonara": (20, ["spaghetti", "eggs", "parmesan", "guanciale"]),
    "chicken curry": (45, ["chicken", "onions", "rice", "coconut milk", "curry paste"]),
    "spinach frittata": (15, ["eggs", "spinach", "parmesan"]),
    "mushroom risotto": (35, ["rice", "mushrooms", "onions", "butter", "parmesan"]),
    "lentil soup": (50, ["lentils", "carrots", "onions"]),
}


def make_app():
    today = date.today()
    pantry = {
        name: {"amount": amount, "unit": unit, "expires": days and today + timedelta(days)}
        for name, (amount, unit, days) in STOCK.items()
    }
    shopping = {"bread": "", "coffee": "2 packs", "dish soap": ""}
    dinners = {str(today): "spinach frittata", str(today + timedelta(1)): "chicken curry"}
    orders = []

    def match(name, names):
        name = name.lower().strip()
        if name in names:
            return name
        return next((known for known in names if name and name in known), None)

    def describe(name):
        item = pantry[name]
        expiry = f" (use by {item['expires']})" if item["expires"] else ""
        return f"{name}: {item['amount']:g} {item['unit']}{expiry}"

    def show_pantry():
        """Everything in the fridge and cupboards, with amounts and use-by dates."""
        return "\n".join(describe(name) for name in pantry)

    def add_to_pantry(item: str, amount: float, unit: str = "pcs", use_by: date | None = None):
        """Put food we bought in the pantry. Units are pcs, g or l."""
        entry = pantry.setdefault(item.lower(), {"amount": 0, "unit": unit, "expires": None})
        entry["amount"] += amount
        entry["expires"] = use_by or entry["expires"]
        return "Added, now " + describe(item.lower())

    def use_up(item: str, amount: float | None = None):
        """Take food out of the pantry when it's eaten or thrown away. No amount means all of it."""
        name = match(item, pantry)
        if not name:
            return f"Error: no {item} in the pantry"
        if amount is None or amount >= pantry[name]["amount"]:
            del pantry[name]
            return f"Removed {name}, that was the last of it"
        pantry[name]["amount"] -= amount
        return "Updated, now " + describe(name)

    def show_shopping_list():
        """What's on the shopping list."""
        return ", ".join(f"{name} ({qty})" if qty else name for name, qty in shopping.items()) or "The list is empty"

    def add_to_list(item: str, quantity: str = ""):
        """Add one item to the shopping list, or change its quantity."""
        shopping[item.lower().strip()] = quantity
        return f"Added {item} to the shopping list" + (f" ({quantity})" if quantity else "")

    def remove_from_list(item: str):
        """Take an item off the shopping list."""
        name = match(item, shopping)
        if not name:
            return f"Error: {item} is not on the list"
        del shopping[name]
        return f"Removed {name} from the shopping list"

    def find_recipes(query: str = ""):
        """Search our recipes by name or ingredient. Gives cooking time, ingredients and what we'd have to buy."""
        lines = []
        for name, (minutes, ingredients) in RECIPES.items():
            if query.lower() in " ".join([name, *ingredients]):
                to_buy = ", ".join(item for item in ingredients if item not in pantry)
                have = f"To buy: {to_buy}" if to_buy else "We have everything"
                lines.append(f"{name}, {minutes} min: {', '.join(ingredients)}. {have}.")
        return "\n".join(lines) or f"No recipes found for {query}"

    def show_meal_plan():
        """The dinners planned for the coming days."""
        return "\n".join(f"{date.fromisoformat(day):%A} {day}: {dinners[day]}" for day in sorted(dinners))

    def plan_dinner(day: date, meal: str):
        """Set what's for dinner on a day, replacing what was there. Doesn't have to be one of our recipes."""
        dinners[str(day)] = meal
        return f"Planned {meal} for {day:%A} {day}"

    @tool(side_effect="irreversible")
    def order_groceries(delivery_day: date):
        """Order the whole shopping list from the supermarket and pay by card."""
        if delivery_day <= today:
            raise RuntimeError("No delivery slots left today, the earliest is tomorrow")
        if not shopping:
            raise RuntimeError("The shopping list is empty")
        orders.append({"delivery": delivery_day, "items": list(shopping)})
        return f"Ordered {', '.join(shopping)}. Delivery on {delivery_day} between 17:00 and 19:00"

    return App(
        [
            show_pantry,
            add_to_pantry,
            use_up,
            show_shopping_list,
            add_to_list,
            remove_from_list,
            find_recipes,
            show_meal_plan,
            plan_dinner,
            order_groceries,
        ],
        lambda: {"pantry": pantry, "shopping": shopping, "dinners": dinners, "orders": orders},
    )
