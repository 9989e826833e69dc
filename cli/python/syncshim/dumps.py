"""What compare and crashtest both read out of a dump's texts."""

import re


def policies_in(rule: str) -> set[str]:
    chain = rule.partition("@")[0].lower()
    return {re.split(r"[:\s]", step.strip())[0] for step in chain.split("+")}


def only_counts(rule: str) -> bool:
    return policies_in(rule) == {"pass"}


def is_about_a_rule(warning: str) -> bool:
    return warning.startswith("The rule '")


def is_about_stdio(warning: str) -> bool:
    return " was open for writing through stdio: " in warning


def without_count(warning: str) -> str:
    """The same warning counts another number of cases in each run."""
    return re.sub(r" This is the first of \d+ such cases\.$", "", warning)
