"""Writes the simulated sets of `pyfnpca.datasets`."""

import numpy as np
import pandas as pd

import pyfnpca as fn


def bump(t, centre, width):
    return np.exp(-(((t - centre) / width) ** 2) / 2)


def growth(rng, n=120):
    """Growth velocity in cm a year, with a spurt whose age and size vary."""
    t, is_boy = np.linspace(8, 18, 41), np.arange(n) % 2
    age = rng.normal(11.6 + 1.9 * is_boy, 0.9)[:, None]
    size = rng.normal(4.2 + 0.9 * is_boy, 0.8)[:, None]
    values = 5.2 / (1 + np.exp(1.4 * (t - age - 1.5))) + size * bump(t, age, 0.9)
    labels = {"id": [f"child{k + 1}" for k in range(n)], "sex": np.where(is_boy, "boy", "girl")}
    return labels, t, (values + rng.normal(0, 0.25, values.shape)).round(2)


def load(rng, n=364):
    """A building's power in kW by the hour, with a heating demand that lasts from day to day."""
    t, days, cold = np.arange(24), pd.date_range("2023-01-02", periods=n), np.zeros(n)
    for day in range(1, n):
        cold[day] = 0.85 * cold[day - 1] + rng.normal(0, 0.5)
    kinds = np.array(["weekday"] * 5 + ["Saturday", "Sunday"])[days.dayofweek]
    usual = {
        "weekday": 28 * bump(t, 9.5, 2) + 25 * bump(t, 15, 2.5),
        "Saturday": 22 * bump(t, 12, 2.5),
        "Sunday": 8 * bump(t, 18, 2.5),
    }
    values = 25 + rng.normal(1, 0.07, (n, 1)) * [usual[kind] for kind in kinds]
    values += np.outer(cold, 1.5 + 2.5 * bump(t, 6, 2)) + rng.normal(0, 1, values.shape)
    return {"id": days.strftime("%Y-%m-%d"), "kind": kinds}, t, values.round(1)


def gait(rng, n_people=15, n_steps=8):
    """Ground force in body weights through a step. Speed raises its peaks and deepens its dip."""
    t, person = np.linspace(0, 100, 51), np.repeat(np.arange(n_people), n_steps)
    shapes = np.array([bump(t, 23, 10), bump(t, 50, 14), bump(t, 77, 10)])
    speed = rng.uniform(0.9, 1.8, len(person)).round(2)
    sizes = np.array([0.95, 0.7, 1.0]) + np.outer(speed - 1.35, [0.35, -0.3, 0.1])
    sizes += rng.normal(0, 0.05, (n_people, 3))[person] + rng.normal(0, 0.025, sizes.shape)
    values = sizes @ shapes + rng.normal(0, 0.01, (len(person), len(t)))
    steps = np.tile(np.arange(1, n_steps + 1), n_people)
    return {"id": [f"p{k + 1}" for k in person], "step": steps, "speed": speed}, t, values.round(3)


if __name__ == "__main__":
    for simulate in growth, load, gait:
        labels, t, values = simulate(np.random.default_rng(0))
        table = pd.DataFrame(labels).join(pd.DataFrame(values, columns=[f"{x:g}" for x in t]))
        table.to_csv(fn.datasets.path(f"simulated_{simulate.__name__}"), index=False)
