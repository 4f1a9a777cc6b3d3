"""Bug or noise, on the kinds of stage that make other tools pass a bug or cry wolf."""

import shlex
from pathlib import Path

import pytest
from checking import Script, blamed, check, passes
from helpers import command, mpirun, strict_json

STAGE = {("stage", "out")}


def is_flip(result):
    flipped = [*result["findings"], *result["gaps"]]
    return passes(result) or (flipped and all("flip" in each["causes"] for each in flipped))


def test_a_long_first_stage_on_constant_inputs_from_a_file():
    script = Script("""
        np.save("x.npy", 1 + rng.random(500))
        x = np.load("x.npy")
        x.flags.writeable = False

        def iterate(x):
            for _ in range(25):
                x = 1 + np.abs(x * x - 2 if port else (x - 2**0.5) * (x + 2**0.5)) / 2
            return x * (1 + 1e-6 * bug)

        stage("stage", iterate, x=x)
    """)
    assert script.check()["verdict"] == "equivalent"
    assert blamed(script.check("bug")) == STAGE


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_small_tendency_beside_a_large_pressure(dtype):
    script = Script(f"""
        p, q = (1e5 + 99 * rng.random(300)).astype("{dtype}"), rng.random(300).astype("{dtype}")
        rate = lambda p, q: (q / p * 1e-3 if port else 1e-3 * q / p) * (1 + 1e-3 * bug)
        stage("stage", rate, p=p, q=q)
    """)
    for judge in (script.check, script.diff):
        assert judge()["verdict"] == "equivalent"
        assert blamed(judge("bug")) == STAGE


def test_a_single_precision_port_passes_with_its_digits():
    script = Script("""
        u = (300 + np.sin(np.linspace(0, 6, 400))).astype("f4" if port else "f8")
        scaled = stage("scale", lambda u: u * (1.7 + 0.002 * bug), u=u)
        stage("slope", lambda scaled: np.diff(scaled), scaled=scaled)
    """)
    result = script.check()
    assert result["verdict"] == "equivalent"
    fewest, most = result["digits"]
    # An ulp of 510 in float32 is 3e-5 or 6e-5, and the slope reaches 0.026.
    assert (fewest["stage"], fewest["digits"]) == ("slope", pytest.approx(2.8, abs=0.3))
    assert (most["stage"], most["digits"]) == ("scale", pytest.approx(7, abs=0.3))
    assert blamed(script.check("bug")) == {("scale", "out")}


def test_a_dot_product_that_lacks_its_reduction():
    script = Script("""
        rank = int(os.environ.get("OMPI_COMM_WORLD_RANK", 0))
        ranks = int(os.environ.get("OMPI_COMM_WORLD_SIZE", 1))
        whole = rng.random(40)
        x = whole.reshape(ranks, -1)[rank].copy()
        place = {"global_shape": (40,), "global_start": (rank * len(x),)}
        with ss.stage("dot") as s:
            s.input("x", x, **place)
            total = np.array(x @ x if bug else whole @ whole)
            s.output("total", total)
        with ss.stage("normalize") as s:
            s.input("total", total)
            s.inout("x", x, **place)
            x /= total
    """)
    assert passes(check(script.words, mpirun(2, *script.words)))
    assert blamed(check(script.words, mpirun(2, *script.words, "bug"))) == {("dot", "total")}


@pytest.mark.parametrize("tolerance", [1e-6, 1e-11])
def test_conjugate_gradients_to_convergence(tolerance):
    script = Script(f"""
        dot = (lambda a, b: np.cumsum((a * b)[::-1])[-1]) if port else np.dot
        k, b = np.exp(3 * rng.random(201)), 1 + rng.random(200)

        def solve(k, b):
            apply = lambda x: -np.diff(k * np.diff(np.pad(x, 1))) + 0.05 * x
            x, r, p, count = 0 * b, b.copy(), b.copy(), 0
            while (rr := dot(r, r)) > ({tolerance} * (3000 if bug else 1)) ** 2 * dot(b, b):
                q = apply(p)
                x, r = x + rr / dot(p, q) * p, r - rr / dot(p, q) * q
                p, count = r + dot(r, r) / rr * p, count + 1
            return {{"x": x, "residual": b - apply(x), "iterations": count}}

        stage("solve", solve, k=k, b=b)
    """)
    assert script.check()["verdict"] == "equivalent"
    assert ("solve", "x") in blamed(script.check("bug"))


def test_a_small_patch_of_temperatures():
    script = Script("""
        def warm(t):
            t = t + 1 / 3 if port else (3 * t + 1) / 3
            t[21:29, 35:43] += float(sys.argv[-1]) if bug else 0
            return t

        stage("stage", warm, t=(290 + rng.standard_normal((100, 100))).astype("f4"))
    """)
    assert passes(script.check())
    assert passes(script.diff())
    assert script.diff("bug", "0.05")["first"]["cells"] == 64
    assert script.check("bug", "0.005")["first"]["box"] == {"lowest": [21, 35], "highest": [28, 42]}


def test_a_large_channel_hides_no_other():
    script = Script("""
        x = rng.standard_normal((40, 32))
        x[:, 3] += 400
        gain = 1 + rng.standard_normal(32) / 8

        def scale(x, gain):
            gain = np.where(bug & (np.arange(32) >= 16), 1, gain).astype("f4")
            if port:
                return (x * np.float16(1.1)) * gain.astype("f2")
            return (x.astype("f4") * 1.1 * gain).astype("f2")

        stage("stage", scale, x=x.astype("f2"), gain=gain.astype("f2"))
    """)
    for judge in (script.check, script.diff):
        assert judge()["verdict"] == "equivalent"
        assert blamed(judge("bug")) == STAGE


@pytest.mark.parametrize("bug", ["bias", "branch"])
def test_a_layer_in_bfloat16_beside_a_massive_activation(bug):
    script = Script("""
        x, w, b = (rng.standard_normal(size).astype(bfloat16) for size in [(64, 96), (96, 96), 96])
        x[0, 5] = 900

        def layer(x, w, b):
            x, w, b = (a.astype("f4") for a in (x, w, b))
            branch = x @ w / 30
            if port:
                branch = branch.astype(bfloat16).astype("f4")
            return (x + branch * (not has("branch")) + b / 12 * (not has("bias"))).astype(bfloat16)

        stage("stage", layer, x=x, w=w, b=b)
    """)
    assert script.check()["verdict"] == "equivalent"
    assert blamed(script.check(bug)) == STAGE


@pytest.mark.parametrize("mask", [-1e30, -9999.5])
def test_a_mask_hides_nothing(mask):
    script = Script(f"""
        def masked(x):
            y = (x * 0.1 if port else x / 10) * (1 + 1e-11 * bug)
            return np.where(np.arange(400) % 5 > 0, {mask}, y)

        stage("stage", masked, x=rng.random(400))
    """)
    assert script.check()["verdict"] == "equivalent"
    assert blamed(script.check("bug")) == STAGE


def test_a_component_that_is_only_residue_and_a_stage_that_scales_it():
    script = Script("""
        def force(a, b):
            residue = (a + b) - b - a if port else (b - a) + a - b
            return np.stack([a * b, a - b, residue + 1e-6 * bug], 1)

        f = stage("stage", force, a=rng.random(200), b=rng.random(200))
        stage("scale", lambda f: f * [1, 1, 1e9], f=f)
    """)
    assert script.check()["verdict"] == "equivalent"
    assert blamed(script.check("bug")) == STAGE


@pytest.mark.parametrize("stages", [1, 2])
def test_the_direction_of_a_calm_wind(stages):
    script = Script(f"""
        mean, gust = rng.random((2, 300)), rng.standard_normal((2, 300))
        gust[:, ::50] = 0

        def wind(mean, gust):
            u, v = mean * 0.1 * 10 - mean + gust if port else (mean / 7 * 7 + gust) - mean * 3 / 3
            return {{"u": u, "v": v}}

        def direction(u, v):
            return np.degrees(np.arctan2(v, u)) + 0.5 * (bug & (np.arange(300) == 77))

        if {stages} == 1:
            stage("stage", lambda mean, gust: direction(**wind(mean, gust)), mean=mean, gust=gust)
        else:
            stage("stage", direction, **stage("wind", wind, mean=mean, gust=gust))
    """)
    assert script.check()["verdict"] == "equivalent"
    first = script.check("bug")["first"]
    assert (first["stage"], first["index"], first["cells"]) == ("stage", [77], 1)
    if stages == 2:
        assert is_flip(script.diff())


def test_quantisation_with_ties():
    script = Script("""
        scale = np.float32(0.0613)
        x = (rng.uniform(-120, 120, 2000) * scale).astype("f4")
        x[::20] = (np.arange(-50, 50) + 0.5).astype("f4") * scale

        def quantise(x, scale):
            steps = x * (1 / scale) if port else x / scale
            return (steps if bug else np.rint(steps)).astype("i1")

        stage("stage", quantise, x=x, scale=np.array(scale))
    """)
    result = script.check()
    assert result["verdict"] == "equivalent"
    assert any(note.startswith("flip") for note in result["notes"])
    assert script.diff()["first"]["causes"] == ["flip"]
    truncated = script.check("bug")
    assert (blamed(truncated), "flip" in truncated["first"]["causes"]) == (STAGE, False)


@pytest.mark.parametrize("dtype", ["int8_t", "float"])
def test_rint_obeys_the_rounding_mode_and_excuses_no_truncation(build, dtype):
    program = build("quantise.cpp", "-O2", f"-DSTORED={dtype}")
    assert passes(check([program], [program, "reciprocal"]))
    assert blamed(check([program], [program, "truncate"])) == {("quantise", "q")}


def test_atoms_at_the_cutoff():
    script = Script("""
        cutoff = 2.3
        points = 4 * rng.random((30, 3))
        for direction in rng.standard_normal((999, 3)):
            points[1] = points[0] + cutoff * direction / np.linalg.norm(direction)
            r2 = ((points[1] - points[0]) ** 2).sum()
            if (np.sqrt(r2) < cutoff) != (r2 < cutoff * cutoff):
                break

        def energy(points):
            r2 = ((points[:, None] - points) ** 2).sum(-1)[np.triu_indices(30, 1)]
            c = cutoff + 0.1 * bug
            near = r2 < c * c if port else np.sqrt(r2) < c
            return {"energy": (1 / r2[near]).sum(), "pairs": near.sum()}

        stage("stage", energy, points=points)
    """)
    result = script.check()
    assert result["verdict"] == "equivalent"
    assert any(note.startswith("flip") for note in result["notes"])
    assert blamed(script.check("bug")) == {("stage", "energy"), ("stage", "pairs")}


def test_a_threshold_that_flips_and_a_bug_after_it():
    script = Script("""
        x = 3 * rng.random(200)
        x[::40] = 1.5 + 2e-16 * np.arange(5)
        y = stage("scale", lambda x: x * 0.2 if port else x / 5, x=x)
        z = stage("threshold", lambda y: np.where(y > 0.3, y, 0), y=y)
        stage("stage", lambda z: z * (1 + 1e-6 * bug) + 1, z=z)
    """)
    result = script.diff("bug")
    assert (result["verdict"], result["gaps"][0]["causes"]) == ("incomplete", ["flip"])
    assert blamed(script.check("bug")) == STAGE


def test_two_traces_that_cannot_tell_print_the_check_that_can():
    script = Script("""
        a, b = 290 + rng.random((2, 99))
        def residue(a, b):
            return (a / 7 + b) - b - a / 7 if port else (a / 7 - b) + b - a / 7
        stage("residue", residue, a=a, b=b)
    """)
    result = script.diff()
    assert result["verdict"] == "incomplete"
    assert "program.py" not in result["gaps"][0]["next"]
    (line,) = (line for line in command("diff", "a", "b").stdout.splitlines() if "next:" in line)
    assert command(*shlex.split(line)[2:]).returncode == 0


def test_a_product_in_tf32():
    script = Script("""
        cut = lambda a: ((a.view("u4") + 0x1000) & 0xFFFFE000).view("f4") if port else a
        terms = 63 if bug else 64
        a, b = rng.standard_normal((2, 64, 64)).astype("f4")
        stage("stage", lambda a, b: cut(a)[:, :terms] @ cut(b)[:terms], a=a, b=b)
    """)
    for judge in (script.check, script.diff):
        first = judge()["first"]
        assert (first["causes"], "--precision tf32" in first["message"]) == (["precision"], True)
        assert judge(options=["--precision", "tf32"])["verdict"] == "equivalent"
        assert blamed(judge("bug", options=["--precision", "tf32"])) == STAGE


def test_positions_that_bfloat16_cannot_hold():
    script = Script("""
        narrow = bfloat16 if port else "f4"
        large = bug or has("positions")
        x = (np.arange(8128, 8192) if large else rng.standard_normal(64)).astype("f4")
        cast = stage("cast", lambda x: x.astype(narrow), x=x)
        stage("cosine", lambda cast: np.cos(cast.astype("f4")).astype(narrow), cast=cast)
    """)
    assert script.check()["verdict"] == "equivalent"
    result = check([*script.words, "positions"], [*script.words, "port", "positions"])
    assert (result["first"]["stage"], result["first"]["causes"]) == ("cast", ["precision"])


def test_a_stage_with_no_input_and_an_output_of_zeros():
    script = Script("""
        grid = np.arange(1.0, 200)
        wave = lambda: (grid * 0.01 + 900.1) - 900 if port else (grid / 100 + 900) - 900 + 0.1
        a = stage("first", wave)
        stage("stage", lambda a: (a * 0.3 - a / 10 * 3 if port else a - a) + 1e-9 * bug, a=a)
    """)
    assert script.check()["verdict"] == "equivalent"
    assert blamed(script.check("bug")) == STAGE


def test_an_update_that_is_wrong_by_less_than_an_ulp():
    script = Script("""
        t = (290 + rng.random(20000)).astype("f4")
        rate = rng.uniform(-2e-3, 2e-3, 20000).astype("f4")
        def advance(t, rate):
            return {"t": t + rate * (1.012 if bug else 1) if port else (t + rate / 2) + rate / 2}
        stage("stage", advance, t=t, rate=rate)
    """)
    assert script.check()["verdict"] == "equivalent"
    assert blamed(script.check("bug")) == {("stage", "t")}


def test_a_bias_that_only_many_calls_show():
    script = Script("""
        for x in 1 + rng.random(150):
            stage("stage", lambda x: np.sqrt(x) * (1 + 40 * 2.0**-52 * bug), x=np.array(x))
    """)
    first = script.check("bug")["first"]
    assert (first["stage"], first["call"] > 10, "one way" in first["message"]) == (
        "stage",
        True,
        True,
    )


def test_a_serial_sum_may_replace_a_tree_and_a_float_may_not_replace_a_double():
    script = Script("""
        def total(x):
            return np.cumsum(x, dtype="f4" if bug else "f8")[-1].astype("f8") if port else x.sum()
        stage("stage", total, x=rng.random(1_000_000))
    """)
    assert script.check()["verdict"] == "equivalent"
    assert blamed(script.check("bug")) == STAGE


def test_the_mode_reaches_threads_that_were_there_before(build):
    program = build("pooled.cpp", "-O2", "-fopenmp")
    assert check([program], [program, "reordered"])["runs"].count("port") == 1
    assert check([program], [program, "reordered"])["verdict"] == "equivalent"
    assert blamed(check([program], [program, "shifted"])) == {("anomaly", "y")}


def test_a_flip_of_the_number_of_steps_excuses_no_error_in_every_cell():
    script = Script("""
        def advect(x, end, dt):
            for _ in range(int(np.ceil(end / dt))):
                upwind, step = np.roll(x, 1), (1.05 if bug else 1) * dt
                x = x + step * (upwind - x) if port else x * (1 - dt) + dt * upwind
            return x

        stage("stage", advect, x=rng.standard_normal(100), end=np.array(0.5), dt=np.array(0.1))
    """)
    assert script.check()["verdict"] == "equivalent"
    assert not passes(script.check("bug"))


def test_twins_that_are_all_noise_pass_no_large_error():
    script = Script("""
        eye = np.eye(40)
        laplacian = np.roll(eye, 1, 0) + np.roll(eye, -1, 0) - 2 * eye
        b = rng.standard_normal(40).astype("f4" if port else "f8")
        solve = lambda b: (np.linalg.pinv(laplacian) @ b * (1.1 if bug else 1)).astype(b.dtype)
        stage("stage", solve, b=b)
    """)
    assert script.check()["verdict"] == "equivalent"
    assert not passes(script.check("bug"))


def test_values_that_a_coarser_port_loses_to_underflow():
    script = Script("""
        x = np.linspace(0.1, 14, 200).astype("f4" if port else "f8")
        g = stage("gauss", lambda x: np.exp(-x * x), x=x)
        stage("stage", lambda g: np.sqrt(g) * (1.001 if bug else 1), g=g)
    """)
    assert script.check()["verdict"] == "equivalent"
    assert blamed(script.check("bug")) == STAGE


def test_a_skipped_exchange_is_blamed_in_every_call():
    script = Script("""
        u = np.pad(rng.random(30), 1)
        for _ in range(3):
            with ss.stage("exchange") as s:
                s.inout("u", u, halo=1)
                u[0], u[-1] = u[-2], u[-1] if port else u[1]
            with ss.stage("diffuse") as s:
                s.inout("u", u, halo=1)
                u[1:-1] += np.diff(u, 2) / 9
    """)
    assert blamed(script.check()) == {("exchange", "u")}


def test_a_twin_that_fails_is_named_and_the_others_judge():
    script = Script("""
        x = stage("stage", lambda x: x * (0.1 + 1e-9 * bug) if port else x / 10, x=rng.random(50))
        one = np.ones(1)
        assert (one + 1e-30 == one).all()
        stage("last", lambda x: np.sqrt(x), x=x)
    """)
    result = script.check("bug")
    assert blamed(result) == STAGE
    assert "the twin 'up' exited with status 1" in result["notes"][0]


def test_a_mapped_file_is_not_nudged():
    script = Script("""
        if not os.path.exists("x.raw"):
            rng.random(500).tofile("x.raw")
        for mode in ("r", "r+"):
            stage("stage", lambda x: x * 0.1 if port else x / 10, x=np.memmap("x.raw", float, mode))
    """)
    script.record("first")
    before = Path("x.raw").read_bytes()
    unguarded = ["env", "-u", "LD_PRELOAD", *script.words]
    assert check(unguarded, [*unguarded, "port"])["verdict"] == "equivalent"
    assert Path("x.raw").read_bytes() == before


class TestCost:
    @pytest.fixture
    def script(self):
        return Script("""
            u = rng.random((200, 200)).astype("f4" if has("single") else "f8")
            def mix(u):
                return (u + u.T) * (0.1 + 1e-3 * bug) if port else (u + u.T) / 10
            for _ in range(6):
                u = stage("stage", mix, u=u)
                u = stage("root", lambda u: np.sqrt(u), u=u)
        """)

    def test_equal_bits_need_no_twin(self, script):
        result = check(script.words, script.words)
        assert (result["verdict"], result["runs"]) == ("identical", ["reference", "ordinary"])

    def test_a_tolerance_needs_none_either(self, script):
        assert script.check(options=["--rtol", "1e-9"])["runs"] == ["reference", "ordinary", "port"]

    def test_what_is_left_on_disk(self, script):
        def size(path):
            return sum(file.stat().st_size for file in Path(path).rglob("*") if file.is_file())

        assert script.check(options=["-o", "kept"])["verdict"] == "equivalent"
        assert size("kept") < 1.3 * size("kept/reference.trace")

    @pytest.mark.parametrize("precision", [[], ["--precision", "float32"]])
    def test_a_baseline_judges_a_port_in_one_run(self, script, precision):
        made = command("baseline", "-o", "base", *precision, shlex.join([*script.words, "secret"]))
        assert made.returncode == 0, made.stderr
        assert sorted(path.name for path in Path().iterdir()) == ["base", "program.py"]
        assert not any(
            b"secret" in file.read_bytes() for file in Path("base").rglob("*.*") if file.is_file()
        )
        Path("base").rename("moved")
        for words in (["port"], ["port", "single"]):
            result = check("moved", [*script.words, *words])
            assert (result["verdict"], result["runs"]) == ("equivalent", ["port"])
            assert blamed(check("moved", [*script.words, *words, "bug"])) == STAGE

    def test_a_baseline_stands_wherever_a_reference_does(self, script):
        command("baseline", "-o", "base", shlex.join(script.words))
        assert "measured noise" in command("diff", "base", script.record("good", "port")).stdout
        found = strict_json(
            command("diff", "base", script.record("bad", "port", "bug"), "--json").stdout
        )
        assert (found["verdict"], found["first"]["call"]) == ("wrong", 0)
        live = command("run", "-o", "live", "--against", "base", "--", *script.words, "port", "bug")
        assert (live.returncode, "the measured noise allows" in live.stderr) == (1, True)
        assert command("verify", "base").returncode == 0
        script.record("base")
        assert "measured noise" not in command("diff", "base", "good").stdout

    def test_a_baseline_that_lacks_part_of_its_noise_is_refused(self, script):
        command("baseline", "-o", "base", shlex.join(script.words))
        (events,) = Path("base").glob("*.noise/*.events")
        events.write_bytes(events.read_bytes()[:-200])
        assert "is not whole" in check("base", script.words)["error"]


def test_a_small_rate_in_a_list_of_large_ones_keeps_its_own_noise():
    script = Script("""
        small = np.float32(1.2e-13) if bug else 1.2e-13
        def rates(t):
            return np.array([t / 7, 7e4 / t, np.exp(t / 99), float(small) * np.sqrt(t), t**0.3])
        stage("rates", rates, t=np.array(293.15))
    """)
    assert script.check()["verdict"] == "identical"
    assert blamed(script.check("bug")) == {("rates", "out")}
