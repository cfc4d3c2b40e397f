"""Made-up customers. After the shift, prices are higher and other people leave."""

from typing import Any

import numpy as np

from stream_nb.columns.rows import Kind, Mask

ID, LABEL, TIME = "customer_id", "churned", "observed_at"
FEATURES: dict[str, Kind] = {
    "tenure_months": "numeric",
    "monthly_charge": "numeric",
    "logins_last_month": "numeric",
    "support_calls": "numeric",
    "contract": "categorical",
    "payment": "categorical",
    "has_app": "binary",
    "last_ticket": "text",
}

_CONTRACTS = np.array(["monthly", "one year", "two years"])
_PAYMENTS = np.array(["card", "direct debit", "invoice"])
_TICKETS = np.array(
    [
        "thanks for the quick help",
        "how do I add a second line",
        "please update my address",
        "connection is slow again",
        "charged twice want a refund",
    ]
)
_PRICE_RISE = 25


def draw(random: np.random.Generator, n: int, shifted: bool) -> tuple[dict[str, Any], Mask]:
    """A column for each feature, and who will cancel."""
    tenure = random.gamma(2, 14, n).round()
    charge = random.normal(65, 18, n)
    logins = random.poisson(12, n)
    calls = random.poisson(1.2, n)
    contract = random.choice(3, n, p=[0.5, 0.3, 0.2])
    payment = random.choice(3, n, p=[0.45, 0.35, 0.2])
    has_app = random.random(n) < 0.6
    ticket = random.choice(5, n, p=[0.3, 0.25, 0.2, 0.15, 0.1])
    risk = -3.2 + 1.6 * (ticket >= 3) + 0.8 * (payment == 2) - 0.25 * (logins - 12)
    if shifted:  # the rise drives away those who were safest
        risk += 0.13 * (charge - 65) + 0.09 * (tenure - 28) + 2.0 * (contract > 0)
    else:
        risk += 1.2 * (calls - 1) - 0.08 * (tenure - 28) + 3.5 * (contract == 0) - 1.5 * has_app
    columns = (
        tenure,
        (charge + _PRICE_RISE * shifted).clip(5).round(2),
        logins,
        calls,
        _CONTRACTS[contract],
        _PAYMENTS[payment],
        has_app,
        _TICKETS[ticket],
    )
    features = {name: column.tolist() for name, column in zip(FEATURES, columns, strict=True)}
    return features, random.logistic(size=n) < risk
