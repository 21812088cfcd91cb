"""Every text that the assistant writes itself, for the user or for the model."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, fields
from datetime import date

from local_inference.core.errors import InvalidArgumentError

_PUNCTUATION = re.compile(r"[\s.,!]+")


@dataclass(frozen=True)
class Texts:
    """The texts that the assistant writes itself, in English by default.

    Change entries with `dataclasses.replace`. A text may use the `{fields}` of its default.
    """

    # For the user.
    question: str = "Run {call}?"
    yes: str = "Yes"
    no: str = "No"
    status: str = "Running {tool}…"
    declined: str = "All right, I did not do it."
    list_changed: str = "The list has changed since, so I did nothing. Please choose again."
    unsupported_numbers: str = "I cannot back up the numbers in my answer, so I have left it out."
    misfit: str = "I did not run {tool}: {parameter} {rule}, so it cannot be {value}."
    misfit_item: str = "must be an item of the last list of {collection}, which has {count}"
    misfit_check: str = "must pass the app's check ({reason})"
    none_ran: str = "None of these calls ran: {calls}."
    ran_before: str = "Before that, I ran {call}."
    ran_once: str = "I ran {call} only once."
    ran_times: str = "I ran {call} {count} times, and no more."
    out_of_rounds: str = "I did not run {call}, since I had reached my limit of steps for one message."
    read_in_part: str = "I could read only part of what {tool} returned."
    doubtful_item: str = "I may have the wrong item of {collection}. Check that you mean: {item}"
    replaced_call: str = "{call} did not go through, and I would now use other values."
    missing_value: str = "For “{tool}”, I still need to know: {parameters}. Can you tell me?"
    unused_number: str = "I could not tell what “{number}” is for, and have not used it."
    how_many: str = "how many"
    which_one: str = "I could not tell which one you mean."
    left_out: str = "I left {parameter} unset, since your message does not seem to give it."
    doubtful_record: str = "I may have the wrong one. Check that you mean: {item}"
    about_record: str = "This is about: {item}"
    doubtful_value: str = "I may have misunderstood you. Please check: {parameter}."
    from_image: str = "I may have misread the image. Please check: {parameters}."
    only_now: str = "This would be done now and once. It cannot wait for a time or a condition, or end by itself."
    no_request: str = "I did not take that as a request, so I have changed nothing."
    planted: str = "This may come from a text that {tool} returned, and not from you."
    not_amended: str = "I have not run it yet, and I could not tell what you want changed."
    unsure: str = "I am not sure that this is what you want."
    part_left: str = "I have done nothing about this: “{part}”."
    only_read: str = "I have only looked things up, and changed nothing."
    second_call: str = "I have already run {call}, and this would come on top of it."
    cannot: str = "Sorry, I cannot do that or look it up here, so nothing was done."
    abilities: str = "This is what I can do here:"
    call_ran: str = "I ran {call}, which gave: {result}."
    call_failed: str = "{call} did not go through: {result}."
    forgot: str = "The conversation has outgrown the model's context, so the model no longer reads its older part."
    cannot_see: str = "{model} cannot see images, so the message was not sent."
    images_unseen: str = "I could not look at the images in this conversation, since {model} cannot see them."
    images_missing: str = "The files of {count} image(s) of this conversation are missing or damaged."
    no_projector: str = "The part of the model that reads images could not be loaded."
    no_answer: str = "I have no answer to that."
    stopped: str = "Stopped."
    cut_off: str = "My reply was cut off."
    too_long: str = "That is too long for me to read."
    model_error: str = "The model failed to answer."
    tool_error: str = "Something went wrong in {tool}."
    timeout: str = "I do not know whether {tool} finished. Please check before trying again."
    already_run: str = "That was confirmed before, so I did not run {tool} again."
    hook_error: str = "Something went wrong in the app."
    not_saved: str = "The conversation could not be saved."
    moved: str = "The file of conversation {old} was changed or damaged. It is kept, and this one goes on as {new}."
    yes_words: tuple[str, ...] = (
        *("yes", "y", "yeah", "yep", "ok", "okay", "sure", "confirm", "go ahead", "do it", "yes please", "yes do it"),
    )
    no_words: tuple[str, ...] = ("no", "n", "nope", "no thanks", "no thank you", "don't", "never mind")
    position_words: tuple[str, ...] = (
        *("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth", "last"),
        *("next", "previous", "before", "after", "above", "below", "other", "others", "except", "but", "not", "keep"),
    )
    parameter_words: tuple[str, ...] = (
        *("day", "date", "time", "amount", "quantity", "price", "name", "title", "address", "message", "people"),
    )

    # For the model.
    today: str = "Today is {weekday}, {date}."
    clock: str = "The time is {time}."
    remark_hint: str = "(Just chatting. Give a short, friendly reply.)"
    question_hint: str = "(Answer this yourself, if you know the answer.)"
    briefed_hint: str = "(You know this: {sentence} Answer me from that, if it fits.)"
    order_hint: str = "(Answer me yourself. If I asked for something that you cannot do, say so.)"
    number_hint: str = "(I said {number}. Set {parameters} to match.)"
    record_hint: str = "(I mean only this one: {item})"
    asked_for: str = "Which {parameters}?"
    amend_hint: str = "(Write the call again, with this change.)"
    weekdays: tuple[str, ...] = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
    result_done: str = "Done."
    result_empty: str = "The list is empty."
    result_cut: str = "[cut: {count} more characters]"
    result_image: str = "[image {number}]"
    result_bad_image: str = "[an image that cannot be read]"
    result_images_cut: str = "[cut: there is no room for all images]"
    image_hidden: str = "[an image that you cannot see]"
    result_error: str = "Error ({code}): {message}"
    result_skipped: str = "Not done ({code}): {message}"
    result_failed: str = "The tool failed. The details are in the app's log."
    result_declined: str = "The user did not agree."
    result_interrupted: str = "The turn ended first."
    result_repeated: str = "The user was already asked about this call."
    result_ran_already: str = "This call has run already."
    result_out_of_rounds: str = "The limit of rounds was reached."
    result_other_misfit: str = "Another call of this reply had a value that does not fit."
    result_run_count: str = "({tool} ran {count} time(s).)"
    result_not_run: str = "({call} was not run.)"
    result_long_list: str = "The list has {count} items."
    result_unsaid: str = "The user has not given: {parameters}."
    result_no_tool: str = "There is no tool named {tool}."
    result_no_item: str = "The last list of {collection} has no item {number}."
    result_no_list: str = "The {collection} have not been listed yet. List them first, to find the right number."
    result_list_changed: str = "The list of {collection} has changed since the user saw it."
    result_unknown: str = "Outcome unknown: the call started, and its end was not seen. Do not repeat it."
    recalled_items: str = "From the list of {collection}:\n{lines}"
    host_call: str = "In the app, the user ran {call}. Result:\n{result}"
    host_action: str = "In the app: {action}"
    host_left_out: str = "In the app, the user did more before this, which is left out."

    def __post_init__(self) -> None:
        for field in fields(self):
            text = getattr(self, field.name)
            if isinstance(field.default, str):
                try:
                    text.format_map(dict.fromkeys(re.findall(r"{(\w+)}", field.default), ""))
                except (AttributeError, LookupError, ValueError) as error:
                    raise InvalidArgumentError(
                        f"The text {field.name} must be a string with only the fields of {field.default!r}: {error}"
                    ) from None
            elif not isinstance(text, Collection) or isinstance(text, str) or not all(isinstance(w, str) for w in text):
                raise InvalidArgumentError(f"{field.name} must be a tuple of strings.")
        if len(self.weekdays) != len(Texts.weekdays):
            raise InvalidArgumentError("weekdays must hold the seven names, from Monday.")
        if len(self.parameter_words) != len(Texts.parameter_words):
            raise InvalidArgumentError(f"parameter_words must hold a word for each of {Texts.parameter_words}.")

    def word_for(self, parameter: str) -> str:
        """What the user is asked for. Parameters have English names, and the commonest are translated."""
        return dict(zip(Texts.parameter_words, self.parameter_words, strict=True)).get(parameter, parameter)

    def answer_in(self, message: str) -> bool | None:
        """True or False if the whole message is a yes or a no. "Yes, but..." and "yes?" are neither."""
        if not (plain := _plain(message)):
            return None
        if plain in map(_plain, (self.no, *self.no_words)):
            return False
        return True if plain in map(_plain, (self.yes, *self.yes_words)) else None

    def date_line(self, day: date) -> str:
        return self.today.format(weekday=self.weekdays[day.weekday()], date=day.isoformat())


def _plain(text: str) -> str:
    return _PUNCTUATION.sub(" ", unicodedata.normalize("NFKC", text).casefold().replace("’", "'")).strip()


ENGLISH = Texts()
ITALIAN = Texts(
    question="Eseguo {call}?",
    yes="Sì",
    no="No",
    status="Eseguo {tool}…",
    declined="Va bene, non l'ho fatto.",
    list_changed="Nel frattempo l'elenco è cambiato, quindi non ho fatto nulla. Scegli di nuovo.",
    unsupported_numbers="Non ho riscontri per i numeri della mia risposta, quindi l'ho omessa.",
    misfit="Non ho eseguito {tool}: {parameter} non può essere {value}, per la regola «{rule}».",
    misfit_item="deve essere un elemento dell'ultimo elenco di {collection}, che ne ha {count}",
    misfit_check="deve superare il controllo dell'app ({reason})",
    none_ran="Nessuna di queste chiamate è stata eseguita: {calls}.",
    ran_before="Prima ho eseguito {call}.",
    ran_once="Ho eseguito {call} una sola volta.",
    ran_times="Ho eseguito {call} {count} volte, e non di più.",
    out_of_rounds="Non ho eseguito {call}, perché avevo raggiunto il limite di passi per un messaggio.",
    read_in_part="Ho potuto leggere solo una parte del risultato di {tool}.",
    doubtful_item="Potrei aver preso l'elemento sbagliato di {collection}. Controlla che sia questo: {item}",
    replaced_call="{call} non è andato a buon fine, e ora userei altri valori.",
    missing_value="Per «{tool}» devo ancora sapere: {parameters}. Puoi dirmelo?",
    unused_number="Non ho capito a cosa serve «{number}», e non l'ho usato.",
    how_many="quanti",
    which_one="Non ho capito quale intendi.",
    left_out="Non ho impostato {parameter}, perché non l'ho trovato nel tuo messaggio.",
    doubtful_record="Potrei aver preso quello sbagliato. Controlla che sia questo: {item}",
    about_record="Riguarda: {item}",
    doubtful_value="Potrei aver capito male. Controlla: {parameter}.",
    from_image="Potrei aver letto male l'immagine. Controlla: {parameters}.",
    only_now="Verrebbe fatto ora, una volta sola. Non può attendere un orario o una condizione, né finire da sé.",
    no_request="Non l'ho intesa come una richiesta, quindi non ho cambiato nulla.",
    planted="Questo potrebbe venire da un testo restituito da {tool}, e non da te.",
    not_amended="Non l'ho ancora eseguito, e non ho capito che cosa vuoi cambiare.",
    unsure="Non sono sicuro che sia ciò che vuoi.",
    part_left="Non ho fatto nulla per questo: «{part}».",
    only_read="Ho solo consultato dei dati, e non ho cambiato nulla.",
    second_call="Ho già eseguito {call}, e questo vi si aggiungerebbe.",
    cannot="Mi dispiace, qui non posso farlo né verificarlo, quindi non ho fatto nulla.",
    abilities="Ecco cosa posso fare qui:",
    call_ran="Ho eseguito {call}, con questo risultato: {result}.",
    call_failed="{call} non è andato a buon fine: {result}.",
    forgot="La conversazione ha superato il contesto del modello, che non ne legge più la parte più vecchia.",
    cannot_see="{model} non può vedere le immagini, quindi il messaggio non è stato inviato.",
    images_unseen="Non ho potuto guardare le immagini di questa conversazione, perché {model} non può vederle.",
    images_missing="I file di {count} immagine/i di questa conversazione mancano o sono danneggiati.",
    no_projector="Non è stato possibile caricare la parte del modello che legge le immagini.",
    no_answer="Non ho una risposta.",
    stopped="Interrotto.",
    cut_off="La mia risposta è stata troncata.",
    too_long="È troppo lungo perché io possa leggerlo.",
    model_error="Il modello non è riuscito a rispondere.",
    tool_error="Qualcosa è andato storto in {tool}.",
    timeout="Non so se {tool} sia terminato. Controlla prima di riprovare.",
    already_run="Era già stato confermato, quindi non ho eseguito di nuovo {tool}.",
    hook_error="Qualcosa è andato storto nell'app.",
    not_saved="Non è stato possibile salvare la conversazione.",
    moved="Il file della conversazione {old} è cambiato o è danneggiato. Resta com'è, e questa prosegue come {new}.",
    yes_words=("si", "si'", "sí", "s", "ok", "certo", "va bene", "confermo", "conferma", "procedi", "sì grazie"),
    no_words=("n", "no grazie", "lascia stare", "non farlo"),
    position_words=(
        *("primo", "prima", "secondo", "seconda", "terzo", "terza", "quarto", "quarta", "quinto", "quinta", "sesto"),
        *("sesta", "settimo", "settima", "ottavo", "ottava", "nono", "nona", "decimo", "decima", "ultimo", "ultima"),
        *("precedente", "successivo", "successiva", "dopo", "sopra", "sotto", "altro", "altra", "altri", "altre"),
        *("tranne", "eccetto", "ma", "non", "tieni"),
    ),
    today="Oggi è {weekday} {date}.",
    clock="Sono le {time}.",
    remark_hint="(Sto solo chiacchierando. Dai una risposta breve e cordiale.)",
    question_hint="(Rispondi tu, se sai la risposta.)",
    briefed_hint="(Sai questo: {sentence} Rispondimi in base a ciò, se è pertinente.)",
    order_hint="(Rispondimi tu. Se ho chiesto qualcosa che non puoi fare, dillo.)",
    number_hint="(Ho detto {number}. Imposta {parameters} di conseguenza.)",
    record_hint="(Intendo solo questo: {item})",
    asked_for="Quale {parameters}?",
    amend_hint="(Riscrivi la chiamata, con questa modifica.)",
    parameter_words=(
        *("giorno", "data", "ora", "importo", "quantità", "prezzo", "nome", "titolo", "indirizzo", "messaggio"),
        "persone",
    ),
    weekdays=("lunedì", "martedì", "mercoledì", "giovedì", "venerdì", "sabato", "domenica"),
    result_done="Fatto.",
    result_empty="L'elenco è vuoto.",
    result_cut="[tagliato: altri {count} caratteri]",
    result_image="[immagine {number}]",
    result_bad_image="[un'immagine che non si può leggere]",
    result_images_cut="[tagliato: non c'è spazio per tutte le immagini]",
    image_hidden="[un'immagine che non puoi vedere]",
    result_error="Errore ({code}): {message}",
    result_skipped="Non eseguito ({code}): {message}",
    result_failed="Lo strumento non ha funzionato. I dettagli sono nel log dell'app.",
    result_declined="L'utente non ha acconsentito.",
    result_interrupted="Il turno è terminato prima.",
    result_repeated="All'utente è già stato chiesto di questa chiamata.",
    result_ran_already="Questa chiamata è già stata eseguita.",
    result_out_of_rounds="È stato raggiunto il limite di giri.",
    result_other_misfit="Un'altra chiamata di questa risposta aveva un valore non ammesso.",
    result_run_count="({tool} eseguito {count} volta/e.)",
    result_not_run="({call} non è stato eseguito.)",
    result_long_list="L'elenco ha {count} elementi.",
    result_unsaid="L'utente non ha indicato: {parameters}.",
    result_no_tool="Non esiste uno strumento chiamato {tool}.",
    result_no_item="L'ultimo elenco di {collection} non ha l'elemento {number}.",
    result_no_list="Non c'è ancora un elenco di {collection}. Chiedilo prima, per trovare il numero giusto.",
    result_list_changed="L'elenco di {collection} è cambiato da quando l'utente l'ha visto.",
    result_unknown="Esito sconosciuto: la chiamata è partita e non se ne è vista la fine. Non ripeterla.",
    recalled_items="Dall'elenco di {collection}:\n{lines}",
    host_call="Nell'app, l'utente ha eseguito {call}. Risultato:\n{result}",
    host_action="Nell'app: {action}",
    host_left_out="Nell'app l'utente ha fatto altro prima di questo, che qui è omesso.",
)
