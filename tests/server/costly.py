"""Bodies for /setup that are within every limit on size, and as costly as they can be made.

Each is a label config, the extra params, and a part of the refusal, or None where it is accepted.
"""

import random

ASKED = '<Text name="t" value="$text"/><Choices name="c" toName="t"><Choice value="a"/><Choice value="b"/></Choices>'
TAGS = 19_000
SPELT_OUT = "spelt out"


def view(inside, attributes=""):
    return f"<View {attributes}>{ASKED}{inside}</View>"


def each(template, count=TAGS):
    return "".join(template.format(number) for number in range(count))


def choices(inside, tag="Choices"):
    return f'<{tag} name="many" toName="t">{inside}</{tag}>'


def within(opening, closing, inside, depth=95):
    return each(opening, depth) + inside + closing * depth


def bodies():
    numbered, rng = each('<Choice value="{}"/>'), random.Random(0)
    words = ["".join(rng.choices("ab", k=60)) for _ in range(12_000)]
    rating, when = '<Rating name="r{}" toName="t"/>', '<View whenTagName="many" whenChoiceValue="a">'
    hidden = "".join(within(when, "</View>", rating.format(number)) for number in range(95))
    configs = {
        "default attributes": (
            f'<!DOCTYPE View [<!ATTLIST p x CDATA "{"a" * 100_000}">]>{view("<p/>" * 5000)}',
            "DOCTYPE",
        ),
        "a long namespace": (view(each("<p{}/>", 5000), f'xmlns="{"a" * 100_000}"'), None),
        "many attributes": (view(each('<Labels toName="t"/>'), each('a{}="" ', 50_000)), None),
        "a long tag name": (
            view(within(f"<{'p' * 250_000}>", f"</{'p' * 250_000}>", each('<a toName="t"/>'), 1)),
            None,
        ),
        "many notes": (view(each('<TextArea name="n{}" toName="t"/>')), None),
        "a long toName": (view(f'<Labels name="l" toName="{"t," * 300_000}"/>' + each('<Text name="u"/>')), None),
        "a long condition": (
            view(choices(numbered) + f'<View whenChoiceValue="{"a," * 250_000}">{each(rating, 95)}</View>'),
            None,
        ),
        "many conditions": (view(choices(each('<Choice value="a" alias="{}"/>', 9000)) + hidden), SPELT_OUT),
        "a long parent": (view(choices(f'<Choice value="{"a" * 50_000}">{numbered}</Choice>', "Taxonomy")), SPELT_OUT),
        "deep choices": (view(choices(within('<Choice value="{}">', "</Choice>", numbered), "Taxonomy")), SPELT_OUT),
        "nested questions": (view(within('<Choices name="q{}" toName="t">', "</Choices>", numbered)), SPELT_OUT),
        "nested ratings": (view(within('<Rating name="q{}" toName="t">', "</Rating>", each("<p/>"))), None),
        "nested texts": (view(within("<Text>$a{} ", "</Text>", "a" * 900_000)), SPELT_OUT),
        "many scales": (view(each('<Number name="n{}" toName="t" min="0" max="1000"/>', 99)), None),
        "a long number": (view(f'<Taxonomy name="x" toName="t" apiUrl="u" maxUsages="{"9" * 5000}"/>'), None),
    }
    return {name: (config, "", refusal) for name, (config, refusal) in configs.items()} | {
        "settings as an object": (view(""), {"experts": ["a@b"] * 400_000}, "longer than"),
        "many decoys": (view(choices(numbered)), {"decoy_labels": [str(TAGS - 1)] * 2400}, None),
        "a decoy like every choice": (
            view(choices("".join(f'<Choice value="{word}"/>' for word in words[1:]))),
            {"decoy_labels": words[0]},
            "did you mean",
        ),
        "long settings": (view(""), f'{{"experts": [{"1," * 9900}]}}', "experts is"),
        "nested settings": (view(""), "{a:[" * 18, "not JSON"),
    }
