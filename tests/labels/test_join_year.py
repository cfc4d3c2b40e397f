from tests.support.churn_year import simulate


def test_a_year_of_churn_with_a_label_outage():
    year = simulate(seed=1)
    assert year.churners > 9_000  # about 30 for each day that has fallen due
    assert year.churners_learned_as_stayers == year.stayers_learned_as_churners == 0
    assert min(year.weekly_ratios) > 0.75
    assert max(year.weekly_ratios) < 1.25
