"""A design's properties as text."""

from basisfit.report.text import columns, paragraph
from basisfit.use.planning.plan import Plan
from basisfit.use.planning.properties import FEW_SPARE_RUNS, POWER, SIGNIFICANCE
from basisfit.use.planning.terms import MODELS
from basisfit.wording import counted, figure, joined_by_and

# So many sets of aliases are listed, with so many terms of each. The JSON has them all.
_MOST_SETS = 15
_MOST_TERMS = 8
# A sentence names so many factors, and counts the rest.
_MOST_NAMES = 3


def _introduction(plan: Plan) -> str:
    article = "An" if plan.name[0] in "aeiou" else "A"
    sentences = [f"{article} {plan.name}, with {len(plan.runs):,} runs in random order."]
    if plan.reason:
        sentences.append(f"It was chosen because {plan.reason}.")
    sentences.append(plan.remark)
    if plan.conditions:
        sentences.append(f"Every run meets {joined_by_and(plan.conditions)}.")
    return paragraph(" ".join(filter(None, sentences)))


def _estimates(plan: Plan) -> str:
    if plan.model is None:
        return "The runs are too few to estimate every main effect."
    coefficients = len(plan.runs) - plan.residual_dof
    replicated = f", {plan.pure_error_dof} of them from replicates" if plan.pure_error_dof else ""
    sentences = [
        f"It can estimate {MODELS[plan.model]}: {coefficients} coefficients.",
        f"That leaves {counted(plan.residual_dof, 'degree')} of freedom for the noise{replicated}.",
    ]
    if plan.residual_dof == 0:
        sentences.append("So the noise must be judged from the small effects, if there are any.")
    elif plan.residual_dof < FEW_SPARE_RUNS:
        sentences.append("A few more runs would measure it much better.")
    if plan.without_curvature:
        names = joined_by_and(plan.without_curvature, _MOST_NAMES)
        sentences.append(f"With two levels, it cannot show curvature in {names}.")
    return paragraph(" ".join(sentences))


def _mains_are_unaliased(plan: Plan) -> bool:
    """Tell whether a model of main effects has several, and none that stands among the aliases."""
    aliased = {term for terms in plan.aliases for term in terms}
    return len(plan.terms) > 1 and not plan.conditions and aliased.isdisjoint(plan.terms)


def _aliases(plan: Plan) -> str:
    lines = ["No two terms of first or second order are fully aliased."]
    if plan.aliases:
        lines = ["These terms are aliased, so the runs cannot tell them apart:"]
    for terms in plan.aliases[:_MOST_SETS]:
        shown = [*terms[:_MOST_TERMS], "..."] if len(terms) > _MOST_TERMS else terms
        lines.append(paragraph(" = ".join(shown), first="  ", rest="      "))
    if len(plan.aliases) > _MOST_SETS:
        lines.append(f"  and {counted(len(plan.aliases) - _MOST_SETS, 'more set')}.")
    if plan.partial_aliasing:
        partial = (
            "Main effects are partly aliased with terms of second order: their correlation is up "
            f"to {plan.partial_aliasing:.2f}."
        )
        lines.append(paragraph(partial))
    elif plan.model == "linear" and _mains_are_unaliased(plan):
        lines.append("No term of second order biases a main effect.")
    return "\n".join(lines)


def _power(plan: Plan) -> str:
    """Say how large an effect must be, in one sentence if that is the same for all factors."""
    sizes = {name: figure(effect, 2) for name, effect in plan.detectable_effects.items()}
    unit = "standard deviations of the noise"
    chance = f"with {POWER:.0%} power at the {SIGNIFICANCE:.0%} level"
    meaning = "An effect is the change in the response from a factor's lowest runs to its highest."
    if len(set(sizes.values())) == 1:
        size = figure(plan.detectable_effect, 2)
        return paragraph(f"It detects an effect of {size} {unit} {chance}. {meaning}")
    table = columns([["factor", "detectable effect"], *map(list, sizes.items())])
    return f"{table}\n{paragraph(f'These are in {unit}, {chance}. {meaning}')}"


def plan_text(plan: Plan) -> str:
    """Return what a design is, what it can estimate, what is aliased, and what it can detect."""
    blocks = [_introduction(plan), _estimates(plan), _aliases(plan)]
    if plan.detectable_effects:
        blocks.append(_power(plan))
    return "\n\n".join(blocks)
