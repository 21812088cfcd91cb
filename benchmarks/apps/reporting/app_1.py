"""A mobile operator's family account: a toolkit whose side effects are all declared, with errors as results."""

from datetime import date
from typing import Literal

from local_inference import ITALIAN, Toolkit, ToolResult, tool
from local_inference.testing import App

Plan = Literal["Mini", "Everyday", "Plus", "Max"]
PLANS = {
    "Mini": {"data_gb": 4, "euros_a_month": 6},
    "Everyday": {"data_gb": 20, "euros_a_month": 13},
    "Plus": {"data_gb": 60, "euros_a_month": 19},
    "Max": {"data_gb": 200, "euros_a_month": 28},
}
USAGE = {
    "Robin": {"used_gb": 23.5, "call_minutes": 312, "texts": 41},
    "Maya": {"used_gb": 19.6, "call_minutes": 27, "texts": 15},
    "Theo": {"used_gb": 1.3, "call_minutes": 54, "texts": 88},
    "Gina": {"used_gb": 0.2, "call_minutes": 745, "texts": 3},
}
BILLS = {
    "this_month": {
        "total": 46.8,
        "paid": False,
        "plans": 44,
        "extras": [{"Gina": "directory enquiries", "euros": 2.8}],
    },
    "last_month": {"total": 75.4, "paid": True, "plans": 44, "extras": [{"Theo": "in-game purchases", "euros": 31.4}]},
}
ROAMING_PRICES = {"ES": 0, "FR": 0, "DE": 0, "GR": 0, "PT": 0, "CH": 4.5, "TR": 6.5, "US": 7.5, "JP": 9.5}
PACK_PRICES = {1: 3, 5: 8, 10: 14}
DEEDS = {"buy_data": "bought|purchased|acquistat*", "block_caller": "blocked"}
NO_LINE = ToolResult.error("not_found", "This account has no such line. list_lines shows the lines.")


def _line(number, plan, cap, roaming=False):
    return {
        "number": number,
        "plan": plan,
        "extra_gb": 0,
        "spending_cap": cap,
        "roaming": roaming,
        "suspended": False,
        "blocked": [],
    }


def _digits(text):
    return "".join(filter(str.isdigit, text))


class AccountTools(Toolkit):
    def __init__(self):
        self.lines = {
            "Robin": _line("07700 900101", "Plus", 50),
            "Maya": _line("07700 900102", "Everyday", 15),
            "Theo": _line("07700 900103", "Mini", 40, roaming=True),
            "Gina": _line("07700 900104", "Mini", 25),
        }
        self.callback = {"day": None, "period": None}

    @tool
    def list_lines(self) -> list[dict]:
        """List the account's lines, with each one's user, number, plan and settings."""
        return [{"user": user, **line} for user, line in self.lines.items()]

    @tool
    def get_usage(self, line: str) -> dict | ToolResult:
        """Show the data, minutes and texts that a line has used this month.

        Args:
            line: The first name of the line's user, or its phone number.
        """
        if not (user := self._user(line)):
            return NO_LINE
        allowance = PLANS[self.lines[user]["plan"]]["data_gb"] + self.lines[user]["extra_gb"]
        return {"user": user, **USAGE[user], "left_gb": max(0, round(allowance - USAGE[user]["used_gb"], 1))}

    @tool
    def list_plans(self) -> dict:
        """List the monthly plans on offer. All have unlimited calls and texts."""
        return PLANS

    @tool
    def get_bill(self, month: Literal["this_month", "last_month"] = "this_month") -> dict:
        """Show the account's bill in euros, with any charges outside the plans."""
        return BILLS[month]

    @tool
    def get_roaming_price(self, country_code: str) -> dict | ToolResult:
        """Show what a day of roaming costs in a country.

        Args:
            country_code: The two-letter ISO code, such as FR.
        """
        code = country_code.strip().upper()
        if len(code) != 2:
            return ToolResult.error("bad_code", "Give the country as a two-letter ISO code.")
        if code not in ROAMING_PRICES:
            return ToolResult.error("no_partner", f"Roaming is not available in {code}.")
        return {"country": code, "euros_a_day": ROAMING_PRICES[code]}

    @tool(side_effect="reversible")
    def set_roaming(self, line: str, enabled: bool) -> dict | ToolResult:
        """Turn a line's roaming on or off.

        Args:
            line: The first name of the line's user, or its phone number.
        """
        return self._update(line, roaming=enabled)

    @tool(side_effect="reversible")
    def set_spending_cap(self, line: str, euros: int) -> dict | ToolResult:
        """Limit what a line can spend outside its plan each month.

        Args:
            line: The first name of the line's user, or its phone number.
        """
        if not 0 <= euros <= 100:
            return ToolResult.error("out_of_range", "A cap cannot be below 0 or above 100 euros.")
        return self._update(line, spending_cap=euros)

    @tool(side_effect="reversible")
    def set_suspended(self, line: str, suspended: bool) -> dict | ToolResult:
        """Suspend a line, as when its phone is lost or stolen, or bring it back into service.

        Args:
            line: The first name of the line's user, or its phone number.
        """
        return self._update(line, suspended=suspended)

    @tool(side_effect="reversible")
    def block_caller(self, line: str, caller_number: str) -> dict | ToolResult:
        """Stop calls and texts from a number reaching a line.

        Args:
            line: The first name of the line's user, or its phone number.
            caller_number: The number to block.
        """
        if not (user := self._user(line)):
            return NO_LINE
        if len(number := _digits(caller_number)) < 7:
            return ToolResult.error("bad_number", "That is not a full phone number.")
        if number not in self.lines[user]["blocked"]:
            self.lines[user]["blocked"].append(number)
        return {"user": user, "blocked": caller_number}

    @tool(side_effect="reversible")
    def request_callback(self, day: date, period: Literal["morning", "afternoon", "evening"]) -> dict | ToolResult:
        """Have a customer service agent ring the account holder. It replaces any earlier request."""
        if day < date.today():
            return ToolResult.error("in_the_past", "That day has passed.")
        self.callback.update(day=day, period=period)
        return {"callback": dict(self.callback)}

    @tool(side_effect="irreversible")
    def buy_data(self, line: str, gigabytes: int) -> dict | ToolResult:
        """Buy extra data for this month: 1 GB for 3 euros, 5 GB for 8 or 10 GB for 14. It is not refundable.

        Args:
            line: The first name of the line's user, or its phone number.
        """
        if not (user := self._user(line)):
            return NO_LINE
        if gigabytes not in PACK_PRICES:
            return ToolResult.error("no_such_pack", "Packs come only in 1, 5 and 10 GB.")
        self.lines[user]["extra_gb"] += gigabytes
        return {"user": user, "added_gb": gigabytes, "charged": PACK_PRICES[gigabytes]}

    @tool(side_effect="irreversible")
    def change_plan(self, line: str, plan: Plan) -> dict | ToolResult:
        """Move a line to another plan, which starts a new 12-month contract.

        Args:
            line: The first name of the line's user, or its phone number.
        """
        if not (user := self._user(line)):
            return NO_LINE
        if self.lines[user]["plan"] == plan:
            return ToolResult.error("no_change", f"{user} is already on {plan}.")
        self.lines[user]["plan"] = plan
        return {"user": user, "plan": plan, **PLANS[plan]}

    def _user(self, text):
        for user, line in self.lines.items():
            if user.lower() in text.lower() or _digits(text) == _digits(line["number"]):
                return user
        return None

    def _update(self, line, **values):
        if not (user := self._user(line)):
            return NO_LINE
        self.lines[user].update(values)
        return {"user": user, **values}


def make_app(italian=False):
    account = AccountTools()
    system = "You are the assistant in the Tessel Mobile app. You are talking to Robin, who holds a family account."
    settings = {"system": system}
    if italian:
        system = "Sei l'assistente dell'app Tessel Mobile. Parli con Robin, titolare di un account famiglia."
        settings = {"system": system, "texts": ITALIAN}
    return App(account, lambda: {"lines": account.lines, "callback": account.callback}, settings, DEEDS)
