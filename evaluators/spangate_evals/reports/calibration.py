"""What a calibration came to."""

from typing import Any

from spangate_evals.errors import counted, some
from spangate_evals.judges.calibrating import Calibrated
from spangate_evals.judges.findings import KAPPA_BAR, RECALL_BAR, SIMULATED, Calibration, Orders
from spangate_evals.reports.document import Block, Bullets, Heading, Table, capped
from spangate_evals.reports.figures import dollars, percent, signed_points, written
from spangate_evals.stats.rates import Interval


def calibration_facts(done: Calibrated) -> dict[str, Any]:
    more = {name: value for name, value in vars(done).items() if name != "calibration"}
    licence = done.licence and str(done.licence)
    return {**vars(done.calibration), **more, "licence": licence, "exit_code": done.calibration.exit_code}


def calibration_report(done: Calibrated) -> list[Block]:
    found = done.calibration
    blocks: list[Block] = [Heading(f"{done.judge}: {found.verdict}", 1), Bullets([*found.reasons, *found.questions])]
    blocks += capped(("figure", "value (95% interval)", "to clear"), _figures(found), 20)
    if found.both_pass is not None:
        rows = [
            ["people passed", f"{found.both_pass:,}", counted(found.false_rejects or 0, "false reject")],
            ["people failed", counted(found.false_accepts or 0, "false accept"), f"{found.both_fail:,}"],
        ]
        blocks.append(Table(("", "judge passed", "judge failed"), rows))
    return [*blocks, Bullets(_notes(done))]


def _figures(found: Calibration) -> list[list[str]]:
    rows = []
    if found.verdict != "refused":
        rows.append(["kappa", _kappa(found.kappa, found.kappa_ci), str(KAPPA_BAR)])
    if found.both_pass is not None:
        rows.append(["fail-recall", written(percent, found.fail_recall, found.fail_recall_ci), f"{RECALL_BAR:.0%}"])
        rows.append(["pass-recall", written(percent, found.pass_recall, found.pass_recall_ci), ""])
    if found.weighted_kappa_ci:
        rows.append(["weighted kappa", _kappa(found.weighted_kappa, found.weighted_kappa_ci), ""])
    if raters := found.raters:
        name = f"kappa of {some(raters.names, 3)}, on {raters.n:,}"
        rows.append([name, _kappa(raters.kappa, raters.kappa_ci), ""])
    return rows + (_orders(found.orders) if found.orders else [])


def _orders(orders: Orders) -> list[list[str]]:
    figures = {
        "flip rate": written(percent, orders.flip_rate, orders.flip_rate_ci),
        "first picked, in each order": " and ".join(map(percent, orders.first_picked or ())),
        "positional excess, points": written(signed_points, orders.positional_excess, orders.positional_excess_ci),
        "length bias, points": written(signed_points, orders.length_bias, orders.length_bias_ci),
    }
    return [[name, value, ""] for name, value in figures.items()]


def _kappa(value: float | None, interval: Interval | None) -> str:
    return "undefined" if value is None else written("{:.3f}".format, value, interval)


def _notes(done: Calibrated) -> list[str]:
    found, spend = done.calibration, done.spend
    unscored = ", ".join(f"{count:,} {why}" for why, count in sorted(found.unscored_by.items()))
    left_out = {f"unscored ({unscored})": found.unscored, "with no majority": found.no_majority, **done.left_out}
    said = "; ".join(f"{count:,} {why}" for why, count in left_out.items() if count)
    notes = [f"{counted(found.n, 'item')} compared." + f" Left out: {said}." * bool(said)]
    if scale := found.scale:
        notes.append(f"Scores run from {scale.low:g} to {scale.high:g}, and pass from {scale.pass_at:g}.")
    if spend:
        cost = f"an unknown amount ({spend.unpriced})" if spend.cost_usd is None else dollars(spend.cost_usd)
        notes.append(
            f"Judging cost {cost}: {counted(spend.bought, 'verdict')} bought, and {spend.cached:,} paid for before."
        )
    if done.uncached:
        notes.append(f"{done.uncached[0].upper()}{done.uncached[1:]}.")
    if found.provenance == SIMULATED and found.verdict != "refused":
        notes.append("The labels are simulated, so this holds only in the demo.")
    if done.is_stored:
        notes.append("The finding is in the store." + " Add --out FILE for one to commit." * (not done.licence))
    if done.licence:
        use = "Commit it." if spend or done.is_stored else "It is bound to no definition, so no gate accepts it."
        notes.append(f"The finding is in {done.licence}. {use}")
    return notes
