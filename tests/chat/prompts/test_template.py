from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from local_inference.chat.errors import TemplateError, TemplateLimitError
from local_inference.chat.prompts import budget
from local_inference.chat.prompts.template import Template

NOW = datetime(2031, 5, 4, 3, 2, 1)


def render(text, **variables):
    return Template(text).render(variables, NOW)


def repeated(start, step, end=""):
    return (
        f"{{% set ns = namespace(v={start}) %}}{{% for i in range(200) %}}{{% set ns.v = {step} %}}{{% endfor %}}{end}"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{ x | tojson }}", '{"b": "é < &", "a": [1]}'),
        ("{{ x | tojson(sort_keys=true, separators=(',', ':')) }}", '{"a":[1],"b":"é < &"}'),
        ("{{ strftime_now('%d %b %Y') }}", "04 May 2031"),
        ("{{ strftime_now('%Y年%-m月%-d日, %-e 100%% %%d') }}", "2031年5月4日, 4 100% %d"),
        ("{% for i in range(5) %}{% if i == 1 %}{% continue %}{% endif %}{{ i }}{% endfor %}", "0234"),
        ("{% for i in range(5) %}{% if i == 2 %}{% break %}{% endif %}{{ i }}{% endfor %}", "01"),
        ("a{% generation %}b{{ x.a[0] }}{% endgeneration %}c", "ab1c"),
        ("{{ '<a{}>'.format(1) }} {{ '%s-%02d' | format('a', 3) }} {{ '%s' % 'b' }}", "<a1> a-03 b"),
        ("{{ x.keys() | map('upper') | join(', ') }} {{ '-'.join(x | map('lower')) }}", "B, A b-a"),
        ("{% for k, v in x.items() if k != 'a' %}{{ loop.index }}{{ k ~ 1 }}{% endfor %}", "1b1"),
        ("{% set ns = namespace(l=x.a) %}{% set _ = ns.l.append(2) %}{{ ns.l.pop(0) }}{{ ns.l }}{{ x.a }}", "1[2][1]"),
    ],
)  # fmt: skip
def test_what_templates_use_works(text, expected):
    assert render(text, x={"b": "é < &", "a": [1]}) == expected


@pytest.mark.parametrize(
    "text",
    [
        "{{ ''.__class__.__mro__ }}",
        "{{ raise_exception.__globals__.keys() }}",
        "{{ strftime_now.func.__globals__ }}",
        "{{ '{0.__class__.__name__}'.format(1) }}",
        "{{ x | attr('clear') }}",
        "{{ x.clear() }}",
        "{{ x.a.append(2) }}",
        "{{ namespace.__init__.__globals__ }}",
        "{{ lipsum(10 ** 9) }}",
        "{{ 'a'.ljust(10 ** 10) }}",
        "{{ 'a' | center(10 ** 10) }}",
        "{{ (1).to_bytes(10 ** 10, 'big') }}",
        "{% include 'other.jinja' %}",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{{ range(10 ** 9) | list }}",
        "{{ strftime_now('%c' * 1000) }}",
        "{{" + "(" * 5000 + "1" + ")" * 5000 + "}}",
        "{% for a in x %}" * 50 + "{% endfor %}" * 50,
        "{{ " + "9" * 50_000 + " }}",
        "{% if %}",
        "a" * 200_000,
    ],
    ids=lambda text: text[:40],
)
def test_a_template_reaches_nothing_outside(text):
    data = {"a": [1]}
    with pytest.raises(TemplateError):
        render(text, x=data)
    assert data == {"a": [1]}


@pytest.mark.parametrize(
    "text",
    [
        "{{ 'a' * 10 ** 10 }}",
        "{{ 10 ** 10 * [1] }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ 1 | round(-10 ** 9) }}",
        "{{ '%999999999d' % 1 }}",
        "{{ '%*d' | format(10 ** 9, 1) }}",
        "{{ '{:999999999}'.format(1) }}",
        "{{ '{:{}}'.format(1, 10 ** 9) }}",
        "{{ ('{0}' * 3000).format('a' * 10 ** 6) }}",
        "{{ 'a\nb' | indent(10 ** 10) }}",
        "{{ [[1]] | tojson(indent=10 ** 10) }}",
        "{{ range(99999) | join('a' * 10 ** 6) }}",
        "{{ ('a' * 10 ** 6).join(range(99999) | map('string')) }}",
        "{{ ('a' * 10 ** 6).replace('a', 'b' * 10 ** 6) }}",
        "{{ ['a' * 10 ** 6] | map('replace', '', 'b' * 10 ** 6) | list }}",
        "{{ ('a' * 10 ** 7).strip('b' * 10 ** 7 + 'a') }}",
        "{% set big = 'a' * 10 ** 6 %}{% for i in range(99999) %}{{ big }}{% endfor %}",
        "{% set s %}{% for i in range(99999) %}" + "a" * 9999 + "{% endfor %}{% endset %}",
        repeated("'a'", "ns.v + ns.v"),
        repeated("'a'", "ns.v ~ ns.v"),
        repeated("[1]", "ns.v + ns.v"),
        repeated("3", "ns.v * ns.v"),
        repeated("'\"'", "ns.v | tojson"),
        repeated("1", "[ns.v, ns.v]", "{{ ns.v }}"),
        repeated("1", "(ns.v, ns.v)", "{{ {ns.v: 1} | length }}"),
        repeated("1", "dict(a=ns.v, b=ns.v)", "{{ ns.v | tojson }}"),
        "{% macro m() %}{{ m(varargs, varargs) }}{% endmacro %}{{ m() }}",
    ],
    ids=lambda text: text[:70],
)
def test_a_template_cannot_make_too_much(text):
    with pytest.raises(TemplateLimitError):
        render(text)


@pytest.mark.parametrize(
    "text",
    [
        "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}",
        "{% for i in range(99999) %}{% for j in range(99999) if false %}{% endfor %}{% endfor %}",
        "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}",
        "{% for i in [60] recursive %}{% if i %}{{ loop([i - 1, i - 1]) }}{% endif %}{% endfor %}",
        "{{ range(99999) | select('in', [-1] * 999999) | list }}",
        "{% set a = [1] * 999999 %}" + "{% if 2 in a %}{% endif %}" * 300,
    ],
    ids=lambda text: text[:70],
)
def test_a_template_cannot_run_for_long(text, monkeypatch):
    monkeypatch.setattr(budget, "MAX_SECONDS", 0.05)
    with pytest.raises(TemplateLimitError, match="seconds"):
        render(text)


@pytest.mark.parametrize("switch", ["{% if not ns.done %}", "{% if ns.done %}{% else %}"])
def test_a_search_that_is_done_costs_nothing_more(switch):
    search = "{% for j in range(99999) %}" + switch + "{{ j }}{% set ns.done = j %}{% endif %}{% endfor %}"
    assert render("{% for i in range(9999) %}{% set ns = namespace(done=0) %}" + search + "{% endfor %}") == "01" * 9999


def test_errors_name_their_cause():
    with pytest.raises(TemplateError, match="line 2"):
        Template("a\n{% endif %}")
    with pytest.raises(TemplateError, match="refused the conversation: Roles must alternate"):
        render("{{ raise_exception('Roles must alternate') }}")


PIECES = [
    *"{{ }} {% %} {# #} for if else endfor endif set macro endmacro in is not".split(),  # noqa: SIM905
    *"x x.a ns ( ) [ ] { } , : = + * ~ % **".split(),  # noqa: SIM905
    *"| tojson join 'a' 99 -1 range namespace generation endgeneration loop . \0 é".split(),  # noqa: SIM905
]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.sampled_from(["@", "{{ @ }}", "{% @ %}"]), st.lists(st.sampled_from(PIECES), max_size=8))
def test_any_text_renders_or_gives_a_template_error(frame, pieces):
    try:
        rendered = render(frame.replace("@", " ".join(pieces)), x={"a": [1]})
    except TemplateError as error:
        assert "chat template" in str(error)
    else:
        assert isinstance(rendered, str)
