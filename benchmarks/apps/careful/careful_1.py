"""An oyster farm: tools in the manner of an MCP server, with an action parameter and no declared side effects.

Its turns are model-labelled.
"""

from typing import Literal

from local_inference import ITALIAN
from local_inference.testing import App

SYSTEM = """You keep the records of Saltings Oysters. The growing lines are L1 to L5.
The van leaves the shed at 6:45. Wholesale is 14 pounds a dozen. The harbour master is Ingrid, on VHF channel 73."""
Grade = Literal["seed", "small", "medium", "large"]


def make_app(italian=False):
    batches = {
        "B11": {"name": "Spring Pacifics", "grade": "medium", "note": ""},
        "B12": {"name": "Autumn Pacifics", "grade": "small", "note": "slow growth"},
        "B13": {"name": "Natives", "grade": "small", "note": ""},
        "B14": {"name": "Kumamoto trial", "grade": "seed", "note": ""},
    }
    lines = {"L1": 120, "L2": 80, "L3": 45, "L4": 60, "L5": 30}
    orders = {"The Anchor": 20, "Bistro Marée": 35, "Quay Fish": 50, "Hotel Miramar": 15}
    shed = {"rpm": 18}
    flips, tests, losses = [], [], []

    def known(key, table):
        for name in table:
            if key and name.casefold().removeprefix("the ") == key.casefold().removeprefix("the "):
                return name
        raise ValueError(f"{key!r} not found. Known: {', '.join(table)}")

    def manage_batch(
        action: Literal["list", "get", "update", "delete"],
        batch_id: str | None = None,
        grade: Grade | None = None,
        note: str | None = None,
    ) -> dict:
        """Manage oyster batches. batch_id (e.g. B11) is required for get, update and delete."""
        if action == "list":
            return {"batches": batches}
        key = known(batch_id, batches)
        if action == "delete":
            del batches[key]
            return {"deleted": key}
        if action == "update":
            batches[key].update({field: new for field, new in (("grade", grade), ("note", note)) if new is not None})
        return {"id": key, **batches[key]}

    def line_status() -> dict:
        """Number of bags on each line."""
        return {"bags": lines}

    def transfer_bags(from_line: str, to_line: str, bags: int) -> dict:
        """Move bags between two lines."""
        source, target = known(from_line, lines), known(to_line, lines)
        if not 0 < bags <= lines[source]:
            return {"isError": True, "message": f"{source} has only {lines[source]} bags"}
        lines[source] -= bags
        lines[target] += bags
        return {"moved": bags, source: lines[source], target: lines[target]}

    def flip_lines(line_ids: list[str]) -> dict:
        """Run the winch that flips the bags on the given lines."""
        keys = [known(line, lines) for line in line_ids]
        flipped = [key for key in keys if key != "L4"]
        flips.extend(flipped)
        return {"flipped": flipped, "skipped": {key: "winch jammed" for key in keys if key == "L4"}}

    def tumbler_speed(rpm: int | None = None) -> dict:
        """Get or set the speed of the grading tumbler."""
        if rpm is not None:
            shed["rpm"] = rpm
        return dict(shed)

    def standing_order(
        operation: Literal["list", "set", "cancel"], customer: str | None = None, dozens: int | None = None
    ) -> dict:
        """Weekly standing orders of existing customers, in dozens."""
        if operation == "cancel":
            del orders[known(customer, orders)]
        elif operation == "set":
            if dozens is None:
                raise ValueError("dozens is required")
            orders[known(customer, orders)] = dozens
        return {"dozens_per_week": orders}

    def request_lab_test(line: str, test: Literal["ecoli", "norovirus", "biotoxin"]) -> dict:
        """Ask the lab to sample a line."""
        tests.append({"line": known(line, lines), "test": test})
        return {"status": "queued", "result": None}

    def log_mortality(batch_id: str, count: int) -> None:
        """Record dead oysters found in a batch."""
        losses.append({"batch": known(batch_id, batches), "count": count})

    def state():
        logs = {"flips": flips, "tests": tests, "losses": losses}
        return {"batches": batches, "lines": lines, "orders": orders, **shed, **logs}

    tools = [manage_batch, line_status, transfer_bags, flip_lines, tumbler_speed, standing_order]
    settings = {"system": f"{SYSTEM}\nAnswer in Italian.", "texts": ITALIAN} if italian else {"system": SYSTEM}
    return App([*tools, request_lab_test, log_mortality], state, settings)
