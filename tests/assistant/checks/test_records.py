import io
from datetime import date, timedelta
from typing import Literal

import PIL.Image
import pytest

from local_inference import Tool, ToolCall, Toolkit, tool
from local_inference.assistant.checks.tool_kinds import changes

from .calls import call

PETS = [{"tag": "114", "name": "Bella", "kg": 16}, {"tag": "152", "name": "Nina", "kg": 9}]


class Kennel(Toolkit):
    def __init__(self):
        self.done = []

    @tool
    def list_pets(self) -> list:
        """List the pets, with their tags."""
        return PETS

    @tool
    def weigh(self, tag: str, kg: int) -> None:
        """Record a pet's weight."""
        self.done.append(("weigh", tag, kg))

    @tool
    def move_pet(self, tag: str, pen: Literal["north", "south"]) -> None:
        """Move a pet."""
        self.done.append(("move", tag, pen))

    @tool
    def wash(self, tag: str) -> None:
        """Wash a pet."""
        self.done.append(("wash", tag))


@pytest.fixture
def kennel():
    return Kennel()


def test_a_name_in_place_of_an_id_is_looked_up_and_replaced(checked, kennel):
    script = [call("wash", tag="Nina"), call("list_pets"), call("wash", tag="Nina"), "Washed."]
    checked(*script, tools=kennel).send("Please wash Nina")
    assert kennel.done == [("wash", "152")]


@pytest.mark.parametrize("message", ["Please wash Rex", "Rex is muddy, wash him"])
def test_no_record_stands_in_for_one_that_the_user_named_and_no_tool_has(checked, kennel, message):
    outcome = checked(call("wash", tag="1"), call("list_pets"), call("wash", tag="114"), tools=kennel).send(message)
    assert (kennel.done, outcome.question) == ([], None)
    assert outcome.reply.startswith("I could not tell which one you mean.")


def test_a_search_that_finds_nothing_ends_the_chain(checked, kennel):
    def search_songs(query: str):
        return []

    def play_song(song_id: int):
        kennel.done.append(song_id)

    script = [call("play_song", song_id=1), call("search_songs", query="Yesterday"), "I found no such song."]
    outcome = checked(*script, tools=[search_songs, play_song]).send("Play the song Yesterday")
    assert (outcome.reply, kennel.done) == ("I found no such song.", [])


def test_a_lookup_runs_beside_a_sound_call(checked, kennel):
    both = [call("wash", tag="114"), call("move_pet", tag="7", pen="north")]
    script = [both, call("list_pets"), call("move_pet", tag="152", pen="north"), "Done."]
    checked(*script, tools=kennel).send("Wash 114 and move Nina north")
    assert kennel.done == [("wash", "114"), ("move", "152", "north")]


def test_the_answer_to_a_question_keeps_the_values_that_were_given_before(checked, kennel):
    script = [call("weigh", tag="152", kg=30), call("weigh", tag="24", kg=24), "Recorded."]
    assistant = checked(*script, tools=kennel)
    assert assistant.send("Weigh 152").calls[0].call.arguments == {"tag": "152"}
    assistant.send("24")
    assert kennel.done == [("weigh", "152", 24)]


def test_the_digits_of_an_id_are_no_amount(checked, kennel):
    assistant = checked(call("list_pets"), "114 and 152.", call("weigh", tag="152", kg=152), tools=kennel)
    assistant.send("List the pets")
    assert "know: kg" in assistant.send("Weigh 152").reply


def test_a_choice_that_the_user_spelled_out_is_not_replaced_in_silence(checked, kennel):
    wrong = call("move_pet", tag="114", pen="south")
    outcome = checked(wrong, wrong, tools=kennel).send("Move 114 to the north pen")
    assert ("“north”" in outcome.question.text, kennel.done) == (True, [])
    checked(wrong, call("move_pet", tag="114", pen="north"), "Moved.", tools=kennel).send("Move 114 to the north pen")
    assert kennel.done == [("move", "114", "north")]


def test_a_change_for_one_id_is_not_made_for_others_too(checked, kennel):
    both = [call("wash", tag="152"), call("wash", tag="114")]
    assistant = checked(call("list_pets"), "114 and 152.", both, "Washed.", both, "Washed.", tools=kennel)
    for message in ("List the pets", "Wash 114", "Wash them all, 114 last"):
        assistant.send(message)
    assert [tag for _, tag in kennel.done] == ["114", "152", "114"]


@pytest.mark.parametrize(
    ("name", "description", "is_a_change"),
    [
        ("rate", "Give a candidate stars.", True),
        ("check_in", "Check a guest in.", True),
        ("return_book", "Return a borrowed book.", True),
        ("report_fault", "", True),
        ("check_stock", "Check the stock.", False),
        ("weather", "Give the weather in a city.", False),
        ("members", "Return a list of members.", False),
    ],
)
def test_a_verb_of_reading_may_name_a_deed(name, description, is_a_change):
    assert changes(Tool(name, description, {"type": "object"}, print)) is is_a_change


def test_a_value_that_may_be_from_an_image_waits_for_a_yes(checked, clinic):
    photo = io.BytesIO()
    PIL.Image.new("RGB", (8, 8)).save(photo, "PNG")
    assistant = checked(call("pay", amount=18.5), "I have paid 18.50.", sees=True)
    outcome = assistant.send("Pay this bill", images=[photo.getvalue()])
    assert (outcome.reply.splitlines()[0], clinic.done) == ("I may have misread the image. Please check: amount.", [])
    assistant.send("yes")
    assert clinic.done == [("pay", 18.5, None)]


def test_a_required_choice_that_nobody_made_is_asked_for(checked, kennel):
    assert "know: pen" in checked(call("move_pet", tag="114", pen="north"), tools=kennel).send("Move pet 114").reply


def test_a_required_text_is_asked_for_if_the_request_gives_nothing_to_write_about(checked):
    def leave_note(note: str):
        """Leave a note for the driver."""

    written = call("leave_note", note="Handle with care.")
    assert "know: note" in checked(written, tools=[leave_note]).send("I need to leave a message for the driver").reply
    assert checked(written, "Saved.", tools=[leave_note]).send("Leave a note that it is fragile").reply == "Saved."


def test_an_amount_that_was_said_for_somebody_else_is_asked_for(checked, kennel):
    assistant = checked(call("list_pets"), "Bella and Nina.", "Noted.", call("weigh", tag="152", kg=87), tools=kennel)
    for message in ("List the pets", "My uncle weighs 87"):
        assistant.send(message)
    assert "know: kg" in assistant.send("Now weigh Nina").reply


def test_a_fraction_of_the_parameters_unit_is_worked_out(checked):
    weights = []

    def send_box(weight_kg: float):
        weights.append(weight_kg)

    checked(call("send_box", weight_kg=500), "Sent.", tools=[send_box]).send("Send a box of 500g to 7 Quay Street")
    assert weights == [0.5]


def test_a_corrected_day_stays_in_the_month_that_was_named(checked, clinic):
    later = (date.today() + timedelta(100)).replace(day=15)
    moves = [call("move_visit", visit_id=71, day=str(day)) for day in (later, date.today().replace(day=16))]
    assistant = checked(moves[0], "Moved.", moves[1], "Moved.")
    assistant.send(f"Move visit 71 to {later:%B} 15")
    assistant.send("Sorry, I meant the 16th")
    assert clinic.done[-1] == ("move", 71, later.replace(day=16), None)


def test_a_made_up_date_in_the_wrong_form_is_asked_for_and_the_users_own_is_refused(checked):
    written = call("book_visit", reason="scan", day="02/03/2031", time="10:00")
    assert "know: day" in checked(written).send("Book a scan").reply
    assert checked(written).send("Book a scan on 02/03/2031 at 10am").calls[0].code == "misfit"


@pytest.mark.parametrize("name", ["New Album", "My First Album"])
def test_a_name_made_of_the_tools_own_words_is_asked_for(checked, name):
    def create_album(name: str):
        """Create an empty album."""

    written = ToolCall("create_album", {"name": name})
    assert "know: name" in checked(written, tools=[create_album]).send("I'd like to make a new album").reply


def test_a_change_takes_the_coming_day_of_a_date_with_no_year(checked, clinic):
    day = date.today() + timedelta(60)
    day = day.replace(day=min(day.day, 28))
    written = call("move_visit", visit_id=71, day=str(day.replace(year=day.year - 1)))
    checked(written, "Moved.").send(f"Move visit 71 to {day.day} {day:%B}")
    assert clinic.done == [("move", 71, day, None)]


@pytest.mark.parametrize("message", ["Weigh 152 the same weight as Bella", "We also need 152 done"])
def test_an_amount_of_the_last_change_is_not_taken_for_a_request_that_stands_alone(checked, kennel, message):
    script = [call("list_pets"), "Two.", call("weigh", tag="114", kg=20), "Recorded.", call("weigh", tag="152", kg=20)]
    assistant = checked(*script, tools=kennel)
    for earlier in ("List the pets", "Weigh 114 at 20"):
        assistant.send(earlier)
    assert "know: kg" in assistant.send(message).reply


def test_a_pronoun_does_not_pick_from_a_list_that_was_fetched_only_now(checked, kennel):
    script = [call("wash", tag="1"), call("list_pets"), call("wash", tag="114")]
    assert checked(*script, tools=kennel).send("Wash her").question
    assert not kennel.done


def test_a_text_that_only_repeats_the_request_for_one_is_asked_for(checked):
    def set_caption(photo_id: int, caption: str):
        """Replace a photo's caption."""

    written = call("set_caption", photo_id=205, caption="New caption for photo 205")
    assert "know: caption" in checked(written, tools=[set_caption]).send("Photo 205 needs a new caption").reply


@pytest.mark.parametrize(
    ("said", "written", "used"),
    [("Zürich", "Zörich", "Zürich"), ("Zürich", "Zurich", "Zurich"), ("北京", "北京", "北京")],
)
def test_a_miscopied_accent_is_put_right(checked, said, written, used):
    outcome = checked(call("get_pollen", city=written), "It is 310.").send(f"What is the pollen count in {said}?")
    assert outcome.calls[0].call.arguments == {"city": used}


def test_a_code_from_another_field_gives_way_to_its_records_id(checked):
    def list_trips():
        """List the trips."""
        return [{"reference": "K7QD2M", "seat": "23B"}, {"reference": "R4TN8X", "seat": "18E"}]

    def get_free_seats(reference: str):
        """Get a trip's free seats."""
        return "11A"

    script = [call("list_trips"), "You have 23B.", call("get_free_seats", reference="23B"), "11A is free."]
    assistant = checked(*script, tools=[list_trips, get_free_seats])
    assistant.send("Which seat do I have on my first trip?")
    assert assistant.send("Any free seats?").calls[0].call.arguments == {"reference": "K7QD2M"}


@pytest.mark.parametrize(("can_look_up", "locker"), [(True, "L52"), (False, "PX4821")])
def test_one_code_for_two_ids_has_the_second_looked_up(checked, can_look_up, locker):
    done = []

    def redirect_parcel(tracking_id: str, locker_id: str):
        """Redirect a parcel to a locker."""
        done.append(locker_id)

    def list_lockers():
        """List the lockers."""
        return [{"locker_id": "L52", "town": "Frome"}]

    first, second = (call("redirect_parcel", tracking_id="PX4821", locker_id=each) for each in ("PX4821", "L52"))
    script = [first, call("list_lockers"), second] if can_look_up else [first]
    tools = [redirect_parcel, list_lockers][: 1 + can_look_up]
    checked(*script, "OK.", tools=tools).send("Redirect PX4821 to the Frome locker")
    assert done == [locker]
