"""The programs in examples/ run, and print what the mathematics says that they should."""

import re
import runpy

import jax
import numpy as np
import pytest

from tests.support.processes import ROOT, run_python

pytestmark = pytest.mark.jax


def printed(name, capsys):
    with jax.numpy_rank_promotion("allow"):
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    return capsys.readouterr().out


def numbers_after(word, text):
    return [float(x) for x in re.findall(rf"{word}:? ([-+.e\d]+)", text)]


def test_rcwa_sweep(capsys):
    text = printed("rcwa_sweep.py", capsys)
    assert numbers_after("residual", text)[0] < 1e-10
    # The fundamental mode leaves the rods as the wavelength grows.
    indices = numbers_after("index", text)
    assert len(indices) == 16
    assert indices == sorted(indices, reverse=True)
    assert 1 < indices[-1] < indices[0] < 12**0.5


def test_polynomial_roots(capsys):
    text = printed("polynomial_roots.py", capsys)
    assert numbers_after("error", text)[0] < 1e-11
    # Kac's formula gives 1.76 for a quintic with Gaussian coefficients.
    assert abs(numbers_after("average", text)[0] - 1.76) < 0.03


@pytest.mark.thorough
def test_riccati(capsys):
    text = printed("riccati.py", capsys)
    first, last = numbers_after("mismatch", text)
    assert first > 0.1 > 1e-8 > last
    assert numbers_after("logarithm", text)[0] < 1e-3


def test_grating_design(capsys):
    # A uniform layer sends all light straight on, which is √2 away from the target.
    losses = numbers_after("mismatch", printed("grating_design.py", capsys))
    assert losses[0] == 2
    assert losses[-1] < 0.1


@pytest.mark.thorough
def test_fmmax_step_is_the_same_with_and_without_hybrid():
    small = ["examples/fmmax_step.py", "--wavelengths", "2", "--terms", "9"]
    stock, ours = (run_python(*small, HYBRID_LOG="1", HYBRID_INSTALL=x) for x in ("", "all"))
    assert "hybrid: eig" in ours.stderr and "hybrid:" not in stock.stderr
    for word in ("reflectance", "gradient"):
        (expected,) = numbers_after(word, stock.stdout)
        assert 0 < expected < 1
        assert numbers_after(word, ours.stdout) == [pytest.approx(expected, rel=1e-6)]


def test_stability_margin(capsys):
    text = printed("stability_margin.py", capsys)
    growths = np.array(numbers_after("growth", text))
    assert len(growths) == 3
    # The roots of z⁵ − growth z⁴ + gain are smallest when two meet, at 4/5 of the growth.
    radii = 0.8 * growths
    np.testing.assert_allclose(numbers_after("from", text), 1 - growths, rtol=0, atol=1e-3)
    np.testing.assert_allclose(numbers_after("to", text), 1 - radii, rtol=0, atol=1e-3)
    np.testing.assert_allclose(numbers_after("gain", text), radii**5 / 4, rtol=0, atol=1e-4)


@pytest.mark.thorough
def test_poiseuille_stability(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = printed("poiseuille_stability.py", capsys)
    # Orszag's values.
    assert numbers_after("Reynolds number", text) == [pytest.approx(5772.22, abs=0.02)]
    assert numbers_after("wavenumber", text) == [pytest.approx(1.02056, abs=5e-5)]
    assert (tmp_path / "poiseuille_stability.png").read_bytes().startswith(b"\x89PNG")


def test_new_keynesian(capsys):
    text = printed("new_keynesian.py", capsys)
    # Taylor's principle.
    assert 800 < numbers_after("solution", text)[0] == numbers_after("one for one", text)[0] < 1000
    assert numbers_after("error", text)[0] < 1e-10
