"""Runs `check` on programs, or on one script that is both the reference and the port."""

import shlex
import textwrap

from helpers import command, python, strict_json

PRELUDE = """
has = lambda word: word in sys.argv[1:]
port, bug = has("port"), has("bug")
rng = np.random.default_rng(0)

def stage(name, function, **inputs):
    with ss.stage(name) as s:
        for field, value in inputs.items():
            s.input(field, value)
        result = function(**inputs)
        outputs = result if isinstance(result, dict) else {"out": result}
        outputs = {field: np.array(value) for field, value in outputs.items()}
        for field, value in outputs.items():
            s.output(field, value)
    return outputs if isinstance(result, dict) else outputs["out"]
"""


def check(reference, port, *options):
    """The JSON, with the names of the runs that were made under `runs`."""

    def text(words):
        return words if isinstance(words, str) else shlex.join(map(str, words))

    done = command(
        "check", "--reference", text(reference), "--port", text(port), "--json", *options
    )
    result = strict_json(done.stdout)
    expected = {None: 2, "identical": 0, "equivalent": 0}.get(result.get("verdict"), 1)
    assert done.returncode == expected, done.stderr
    said = [line.split(": ")[1].split() for line in done.stderr.splitlines() if ": " in line]
    return {**result, "runs": [words[1] for words in said if words[:1] == ["recording"]]}


def blamed(result):
    return {(finding["stage"], finding["field"]) for finding in result["findings"]}


def passes(result):
    return result["verdict"] in ("identical", "equivalent")


class Script:
    """Its words are `port`, and whatever a test adds."""

    def __init__(self, source):
        # The import takes a second, in each of a check's runs.
        imports = "from ml_dtypes import bfloat16\n" * ("bfloat16" in source)
        self.words = python(imports + PRELUDE + textwrap.dedent(source))

    def check(self, *words, options=()):
        return check(self.words, [*self.words, "port", *words], *options)

    def record(self, trace, *words):
        done = command("run", "-o", trace, "--overwrite", "--", *self.words, *words)
        assert done.returncode == 0, done.stderr
        return trace

    def diff(self, *words, options=()):
        traces = self.record("a"), self.record("b", "port", *words)
        return strict_json(command("diff", *traces, "--json", *options).stdout)
