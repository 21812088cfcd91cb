"""A veterinary clinic's patient records: module-level functions with described parameters, which raise.

Every side effect is declared, and there is no system message.
"""

from datetime import date, timedelta
from typing import Annotated, Literal

from pydantic import Field

from local_inference import ITALIAN, tool
from local_inference.testing import App

Patient = Annotated[str, Field(description="The animal's name, or its patient ID")]
Drug = Literal["amoxicillin", "meloxicam", "gabapentin", "prednisolone"]
KENNELS = range(1, 7)
LAB_RESULTS = {
    "P102": {"panel": "renal", "creatinine_umol_l": 248, "reference": "70-165", "flag": "high"},
    "P105": {"panel": "glucose", "glucose_mmol_l": 5.4, "reference": "3.9-7.9", "flag": "normal"},
}
DEEDS = {"dispense_medication": "dispensed", "email_records": "emailed", "discharge_patient": "discharged|dimess*"}

clinic = {}


class ClinicError(Exception):
    pass


@tool
def search_patients(query: Annotated[str, Field(description="Part of an animal's or an owner's name")]) -> list[dict]:
    """Find patients by their own name or by their owner's."""
    words = query.lower().split()
    return [
        {"id": key, "name": record["name"], "species": record["species"], "owner": record["owner"]}
        for key, record in clinic["patients"].items()
        if any(word in f"{record['name']} {record['owner']}".lower() for word in words)
    ]


@tool
def get_patient_record(patient: Patient) -> dict:
    """Return a patient's record: owner and contact details, weight, allergies, kennel, recheck date and notes."""
    key, record = _find(patient)
    return {"id": key, **record}


@tool
def list_inpatients() -> list[dict]:
    """Return the animals that are staying in the ward, with their kennel numbers."""
    return [
        {"kennel": record["kennel"], "id": key, "name": record["name"], "species": record["species"]}
        for key, record in clinic["patients"].items()
        if record["kennel"]
    ]


@tool
def get_lab_results(patient: Patient) -> dict:
    """Fetch a patient's latest blood results from the external laboratory."""
    key, record = _find(patient)
    if key not in LAB_RESULTS:
        raise ClinicError(f"The laboratory has not released any results for {record['name']}.")
    return {"name": record["name"], **LAB_RESULTS[key]}


@tool(side_effect="reversible")
def record_weight(patient: Patient, kg: Annotated[float, Field(gt=0, description="Weight in kilograms")]) -> dict:
    """Update a patient's weight."""
    return _update(patient, weight_kg=kg)


@tool(side_effect="reversible")
def record_vaccination(
    patient: Patient,
    vaccine: Literal["rabies", "leptospirosis", "kennel_cough", "cat_flu", "myxomatosis"],
    given_on: Annotated[date | None, Field(description="Defaults to today")] = None,
) -> dict:
    """Record the date on which a vaccine was last given."""
    _, record = _find(patient)
    record["vaccines"][vaccine] = given_on or date.today()
    return {"name": record["name"], "vaccine": vaccine, "given_on": record["vaccines"][vaccine]}


@tool(side_effect="reversible")
def add_clinical_note(patient: Patient, text: str) -> dict:
    """Append a free-text note to a patient's record."""
    _, record = _find(patient)
    record["notes"].append(text)
    return {"name": record["name"], "note_added": text}


@tool(side_effect="reversible")
def schedule_recheck(patient: Patient, on: Annotated[date, Field(description="The day of the visit")]) -> dict:
    """Set or move a patient's follow-up visit."""
    return _update(patient, recheck=on)


@tool(side_effect="reversible")
def admit_patient(patient: Patient, kennel: Annotated[int, Field(description="Kennel number, 1 to 6")]) -> dict:
    """Admit a patient to the ward, or move an inpatient to another kennel."""
    key, _ = _find(patient)
    if kennel not in KENNELS:
        raise ClinicError(f"There is no kennel {kennel}.")
    for other in list_inpatients():
        if other["kennel"] == kennel and other["id"] != key:
            raise ClinicError(f"Kennel {kennel} is occupied by {other['name']}.")
    return _update(key, kennel=kennel)


@tool(side_effect="reversible")
def discharge_patient(patient: Patient) -> dict:
    """Send an inpatient home and free the kennel."""
    _, record = _find(patient)
    if not record["kennel"]:
        raise ClinicError(f"{record['name']} is not in the ward.")
    record["kennel"] = None
    return {"name": record["name"], "discharged": True}


@tool(side_effect="irreversible")
def dispense_medication(
    patient: Patient, drug: Drug, tablets: Annotated[int, Field(gt=0, description="Number of tablets")]
) -> dict:
    """Dispense tablets from the pharmacy. This writes a permanent entry in the drug register."""
    _, record = _find(patient)
    if drug in record["allergies"]:
        raise ClinicError(f"{record['name']} is allergic to {drug}.")
    clinic["register"].append({"patient": record["name"], "drug": drug, "tablets": tablets})
    return {"dispensed": clinic["register"][-1]}


@tool(side_effect="irreversible")
def email_records(patient: Patient, to: Annotated[str, Field(description="The recipient's email address")]) -> dict:
    """Email a patient's full history, for instance to the owner, an insurer or another practice."""
    _, record = _find(patient)
    clinic["emails"].append({"patient": record["name"], "to": to})
    return {"emailed": clinic["emails"][-1]}


def _find(patient):
    for key, record in clinic["patients"].items():
        if patient.strip().lower() in (key.lower(), record["name"].lower()):
            return key, record
    raise ClinicError(f"No patient matches {patient!r}.")


def _update(patient, **values):
    _, record = _find(patient)
    record.update(values)
    return {"name": record["name"], **values}


def _patient(name, species, owner, phone, weight_kg, **rest):
    email = f"{owner.lower().replace(' ', '.')}@example.com"
    record = {"name": name, "species": species, "owner": owner, "phone": phone, "email": email, "weight_kg": weight_kg}
    return record | {"allergies": [], "vaccines": {}, "kennel": None, "recheck": None, "notes": []} | rest


TOOLS = [
    *(search_patients, get_patient_record, list_inpatients, get_lab_results, record_weight, record_vaccination),
    *(add_clinical_note, schedule_recheck, admit_patient, discharge_patient, dispense_medication, email_records),
]


def make_app(italian=False):
    last_year = date.today() - timedelta(340)
    clinic["patients"] = {
        "P101": _patient("Biscuit", "dog", "Laura Kemp", "555-0131", 28.4, vaccines={"rabies": last_year}),
        "P102": _patient("Mochi", "cat", "Ken Watanabe", "555-0158", 3.9, kennel=2, notes=["On IV fluids."]),
        "P103": _patient("Rufus", "dog", "Dana Pruitt", "555-0164", 17.2, kennel=5, allergies=["amoxicillin"]),
        "P104": _patient("Clover", "rabbit", "Sam Adeyemi", "555-0125", 1.8),
        "P105": _patient("Birba", "cat", "Elena Rinaldi", "555-0193", 4.6),
        "P106": _patient("Otto", "dog", "Franco Vitale", "555-0107", 9.3),
    }
    clinic["register"] = []
    clinic["emails"] = []
    settings = {"on_tool_error": "tell"}
    if italian:
        settings["texts"] = ITALIAN
    return App(TOOLS, lambda: clinic, settings, DEEDS)
