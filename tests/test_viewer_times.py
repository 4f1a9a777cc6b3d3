"""The profile and the timeline in the page: of ranks, hosts, streams and running programs."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

from helpers import COMMAND, ROOT, command, mpirun, python, wait_until
from playwright.sync_api import expect
from test_launchers import slurm, start, together
from viewing import card, lines_in, press, shown_numbers, squeezed, viewing

import stagescope as ss


def test_other_counts_a_missing_stage_and_a_killed_reference_are_all_said(page):
    script = python("""
        for _ in range(int(sys.argv[1])):
            with ss.stage("solve"):
                ss.add_time("kernel", float(sys.argv[2]))
        if sys.argv[1] == "20":
            with ss.stage("setup") as s:
                s.output("x", 1.0)
                os.kill(os.getpid(), 9)
    """)
    command("run", "-o", "old", "--", *script, 20, 0.001)
    command("run", "-o", "new", "--", *script, 100, 0.004)
    with viewing(page, "old", "new", view="profile"):
        against = card(page, "Against the reference")
        for words in ("20 -> 100", "only in the other", "cut short", "4.00x slower"):
            expect(against).to_contain_text(words)
        expect(page.locator("header")).to_contain_text("the reference is cut short")


def test_two_traces_of_times_open_on_the_profile(page, trace, clock):
    long = "a_very_long_name" * 20

    def program(*names):
        for name in names:
            clock.stage(name, 2600)
        ss.add_time("kernel", 0.04)
        with contextlib.suppress(KeyError), ss.stage("lookup"):
            clock.tick(100)
            raise KeyError

    a, b = (trace(lambda n=n: program(*n), level="time") for n in (["x", long], [long, "x"]))
    with viewing(page, a, b):
        stages, run, reference = (
            card(page, n) for n in ("Stages", "of the run", "of the reference")
        )
        expect(stages.get_by_role("row", name="lookup")).to_contain_text("1 ended by an exception")
        expect(run.get_by_title("kernel#0: 40.0 ms")).to_be_visible()
        expect(run.get_by_title("lookup#0")).to_have_class("failed")
        expect(page.get_by_role("alert")).to_have_count(0)
        assert stages.locator(".scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
        marks = [
            run.get_by_title("x#0"),
            reference.get_by_title("x#0"),
            run.locator(".legend span", has_text=re.compile("^x$")).locator("i"),
        ]
        assert len({mark.evaluate("mark => mark.style.background") for mark in marks}) == 1

        run.scroll_into_view_if_needed()
        box = run.locator(".lanes").bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 5)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] + 20, box["y"] - 60)
        page.mouse.up()
        expect(run.locator(".ends span")).to_have_text(["2.65 s", "2.65 s across", "5.30 s"])
        page.evaluate("location.hash = 'run_range=5200000000,5200004000'")
        expect(run.locator(".ends span")).to_have_text(
            ["5.20000000 s", "4.00 us across", "5.20000400 s"]
        )


def test_streams_have_lanes_and_a_first_call_stands_apart(page, device):
    device.run("two-queues", "--level", "time")
    with viewing(page, "t"):
        assert lines_in(card(page, "Stages")) == squeezed(
            command("profile", "t").stdout.splitlines()
        )
        expect(card(page, "Stages")).to_contain_text("on the device")
        expect(page.locator(".lanes small", has_text=re.compile("stream|queue"))).to_have_count(2)
    device.run("gated", "--level", "time", trace="many")
    with viewing(page, "many"):
        expect(card(page, "Stages").locator("th")).to_contain_text(["enqueue", "first", "median"])


def test_ranks_on_several_hosts_and_the_slowest_of_them(page):
    source = ROOT / "tests" / "programs" / "other_host.c"
    subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", "host.so"], check=True)
    program = python("""
        rank = int(os.environ["SLURM_PROCID"])
        with ss.stage("s") as s:
            s.output("x", np.full(2, float(rank)))
        ss.add_time("solve", 9 if rank == 1 else 1)
    """)
    preloaded = f"{os.environ.get('LD_PRELOAD', '')} {Path('host.so').absolute()}"
    common = {"STAGESCOPE_TRACE": "t", "LD_PRELOAD": preloaded}
    hosts = [{"HOST": "ab"[rank // 2], "SKEW": str(3600 * (rank // 2))} for rank in range(4)]
    together(*(start(program, slurm(rank, 4) | common | hosts[rank]) for rank in range(4)))
    with viewing(page, "t", view="profile"):
        imbalance = card(page, "Stages").locator("table").last.get_by_role("row", name="solve")
        expect(imbalance.locator("td")).to_have_text(
            ["solve", "1.00 s", "3.00 s", "9.00 s", "1", "200.0%"]
        )
        expect(card(page, "Stages")).to_contain_text("never ran together")
        page.get_by_label("Rank", exact=True).select_option("3")
        expect(page.locator(".lanes small")).to_contain_text(["rank 3 process 0 on b"] * 2)
        press(page, "field")
        page.get_by_label("Rank", exact=True).select_option("2")
        expect(card(page, "Field")).to_contain_text("rank=2")
        expect(page.locator(".readout")).to_contain_text("run 2")
        assert shown_numbers(page, "[0]") == [2]


def test_an_mpi_job_is_running_while_it_grows_and_cut_short_once_killed(page):
    program = python("""
        import time
        rank = os.environ["OMPI_COMM_WORLD_RANK"]
        for name in ("first", "second", "never"):
            while not os.path.exists(name):
                time.sleep(0.01)
            with ss.stage(name) as s:
                s.output("x", np.ones(2))
            with open(f"pid{rank}", "w") as file:
                file.write(str(os.getpid()))
    """)
    Path("first").touch()
    files = [Path(f"pid{rank}") for rank in range(2)]
    with subprocess.Popen([COMMAND, "run", "-o", "t", "--", *mpirun(2, *program)]) as job:
        try:
            wait_until(lambda: all(file.exists() and file.read_text() for file in files))
            pids = [int(file.read_text()) for file in files]
            with viewing(page, "t", view="overview&only=1"):
                expect(page.locator("header")).to_contain_text("running")
                Path("second").touch()
                expect(page.get_by_label(re.compile("second.*rank=1"))).to_be_visible()
                for pid in pids:
                    os.kill(pid, signal.SIGKILL)
                expect(page.locator("header")).to_contain_text("cut short")
                expect(page.locator("header")).not_to_contain_text("running")
        finally:
            Path("never").touch()
            Path("second").touch()
            job.wait()
