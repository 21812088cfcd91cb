"""A trattoria's front of house: plain functions over SQLite that raise, with no system message.

Only two declare a side effect.
"""

import sqlite3
import weakref
from datetime import date, datetime, timedelta
from typing import Literal

from local_inference import ITALIAN, tool
from local_inference.testing import App

SCHEMA = """
create table reservations (id integer primary key autoincrement, name, day, time, people, note);
create table menu (dish primary key, price, allergens, available);
create table orders (table_no, dish, quantity, primary key (table_no, dish));
create table payments (table_no, method);
insert into menu values
    ('bruschetta', 6.5, 'gluten', 1), ('carbonara', 14, 'gluten, egg, milk', 1),
    ('lasagne', 15, 'gluten, egg, milk, celery', 1), ('risotto', 16.5, 'milk', 1), ('branzino', 23, 'fish', 1),
    ('tiramisu', 7, 'gluten, egg, milk', 1), ('cannoli', 6, 'gluten, milk, pistachio', 0), ('espresso', 2, 'none', 1);
insert into orders values
    (3, 'carbonara', 2), (3, 'bruschetta', 1), (5, 'branzino', 2), (5, 'risotto', 1), (8, 'lasagne', 3);
"""
BOOK = [
    (41, "Hartley", 0, "19:00", 4, "birthday cake"),
    (42, "Moretti", 0, "20:30", 2, ""),
    (43, "Osei", 1, "19:30", 6, "one wheelchair"),
    (44, "Bellini", 1, "21:00", 3, ""),
    (45, "Kaplan", 9, "20:00", 5, ""),
]
DEEDS = {"close_bill": "charged|closed|chiuso", "cancel_reservation": "cancelled|canceled|cancellata"}


def make_app(italian=False):
    db = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
    db.row_factory = sqlite3.Row
    db.executescript(SCHEMA)
    for number, name, days, *rest in BOOK:
        day = date.today() + timedelta(days)
        db.execute("insert into reservations values (?, ?, ?, ?, ?, ?)", (number, name, str(day), *rest))

    def rows(sql, *values):
        return [dict(row) for row in db.execute(sql, values)]

    weakref.finalize(rows, db.close)

    def reservation(number):
        if not (found := rows("select * from reservations where id = ?", number)):
            raise LookupError(f"no reservation with id {number}")
        return found[0]

    def menu_item(dish):
        menu = rows("select * from menu")
        for item in menu:
            if item["dish"][:-1] in dish.lower():
                return item
        raise LookupError(f"{dish} is not on the menu ({', '.join(item['dish'] for item in menu)})")

    def checked(time, people):
        if not 1 <= people <= 12:
            raise ValueError("we seat parties of 1 to 12")
        time = datetime.strptime(time, "%H:%M").strftime("%H:%M")
        if not "12:00" <= time <= "22:30":
            raise ValueError("we seat from 12:00 to 22:30")
        return time, people

    def reservations(day: date | None = None, name: str | None = None):
        """Look up reservations by day, by guest name, or both. With neither, returns the whole book."""
        return rows(
            "select * from reservations where day like ? and name like ? order by day, time",
            str(day or "%"),
            f"%{name or ''}%",
        )

    def add_reservation(name: str, day: date, time: str, people: int, note: str = ""):
        """Reserve a table. time is 24-hour HH:MM."""
        values = (name, str(day), *checked(time, people), note)
        return reservation(db.execute("insert into reservations values (null, ?, ?, ?, ?, ?)", values).lastrowid)

    def update_reservation(
        reservation_id: int, day: date | None = None, time: str | None = None, people: int | None = None
    ):
        """Change the day, time (HH:MM) or party size of a reservation."""
        old = reservation(reservation_id)
        values = (str(day or old["day"]), *checked(time or old["time"], people or old["people"]), reservation_id)
        db.execute("update reservations set day = ?, time = ?, people = ? where id = ?", values)
        return reservation(reservation_id)

    @tool(side_effect="irreversible")
    def cancel_reservation(reservation_id: int):
        """Cancel a reservation and release its table."""
        old = reservation(reservation_id)
        db.execute("delete from reservations where id = ?", (reservation_id,))
        return {"cancelled": old}

    def menu():
        """The dishes, with prices, allergens and availability."""
        return [{**item, "available": bool(item["available"])} for item in rows("select * from menu")]

    def set_availability(dish: str, available: bool):
        """Mark a dish as sold out, or as available again."""
        dish = menu_item(dish)["dish"]
        db.execute("update menu set available = ? where dish = ?", (available, dish))
        return {"dish": dish, "available": available}

    def set_price(dish: str, price: float):
        """Change the price of a dish."""
        dish = menu_item(dish)["dish"]
        db.execute("update menu set price = ? where dish = ?", (price, dish))
        return {"dish": dish, "price": price}

    def add_to_order(table: int, dish: str, quantity: int = 1):
        """Add a dish to a table's order."""
        item = menu_item(dish)
        if not item["available"]:
            raise ValueError(f"{item['dish']} is sold out")
        if quantity < 1:
            raise ValueError("quantity must be at least 1")
        db.execute(
            "insert into orders values (?, ?, ?) on conflict do update set quantity = quantity + excluded.quantity",
            (table, item["dish"], quantity),
        )
        return {"table": table, "added": item["dish"], "quantity": quantity}

    def get_bill(table: int):
        """What a table has ordered, and the total in euros."""
        if rows("select * from payments where table_no = ?", table):
            raise LookupError(f"table {table} has already paid")
        items = rows("select dish, quantity, price from orders natural join menu where table_no = ?", table)
        if not items:
            raise LookupError(f"table {table} has no open bill")
        return {"table": table, "items": items, "total": sum(item["quantity"] * item["price"] for item in items)}

    @tool(side_effect="irreversible")
    def close_bill(table: int, method: Literal["cash", "card"]):
        """Take payment for a table and issue the fiscal receipt."""
        total = get_bill(table)["total"]
        db.execute("insert into payments values (?, ?)", (table, method))
        return {"table": table, "paid": total, "method": method}

    def state():
        return {
            "reservations": {str(row.pop("id")): row for row in rows("select * from reservations")},
            "menu": {row.pop("dish"): row for row in menu()},
            "orders": {f"{row['table_no']}/{row['dish']}": row["quantity"] for row in rows("select * from orders")},
            "payments": rows("select * from payments"),
        }

    tools = [
        *(reservations, add_reservation, update_reservation, cancel_reservation),
        *(menu, set_availability, set_price, add_to_order, get_bill, close_bill),
    ]
    settings = {"on_tool_error": "tell"}
    if italian:
        settings["texts"] = ITALIAN
    return App(tools, state, settings, DEEDS)
