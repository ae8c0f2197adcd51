"""The demo's fanned-out join, and the alert that it sends."""

from tablewatch_console.demo import warehouse
from tablewatch_console.demo.chapters import wrong_number
from tablewatch_console.demo.startup import start_demo


def test_a_fanned_out_join_is_caught_by_both_checks_with_the_queries_that_show_it(capsys):
    with start_demo(warehouse.CONFIG, services=False) as demo:
        wrong_number.play(demo)
    sent = [line[4:] for line in capsys.readouterr().out.splitlines() if line.startswith("  | ")]
    told = " ".join(sent)
    assert "unique_key: 200 rows with the same payment_id" in told
    assert "the sum of amount reads more on" in told
    assert "HAVING COUNT(*) > 1" in told
    assert "FULL JOIN" in told
